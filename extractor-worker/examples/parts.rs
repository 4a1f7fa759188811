//! Runs one part of the extractor on raw bytes, for the checks against OpenCV and FAISS in `benchmark/`.
//!
//! - `parts points WIDTH HEIGHT COUNT RECIPE < GREY FRAMES` prints, for each frame, the seconds taken, then a line for
//!   each point: x and y in pixels, and the descriptor. The papers' recipes keep their own count.
//! - `parts flow WIDTH HEIGHT < PAIRS OF GREY FRAMES` prints each pixel's flow in x and y.
//! - `parts quantize WORDS < SIFT DESCRIPTORS` trains on them, then prints for each its word's centre, and what its
//!   product code makes of it.

use std::error::Error;
use std::io::{BufWriter, Read, Write};
use std::time::Instant;

use reeltrace_extractor_worker::papers::{self, Encoder, Features, flow};
use reeltrace_extractor_worker::sift;
use reeltrace_extractor_worker::train::TrainingSet;
use reeltrace_signature::recipe::{Coding, PART_CENTRES, PART_LENGTH};
use reeltrace_signature::{DESCRIPTOR_LENGTH, FlatVocabulary, Picture, Place, Recipe};
use reeltrace_simd::best;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let (args, mut input) = (Vec::from_iter(std::env::args().skip(1)), Vec::new());
    std::io::stdin().read_to_end(&mut input)?;
    let pictures = |width: &str, height: &str| -> Result<Vec<Picture>> {
        let (width, height) = (width.parse()?, height.parse()?);
        Ok(input.chunks(width * height).map(|pixels| Picture { width, height, pixels: pixels.to_vec() }).collect())
    };
    let mut out = BufWriter::new(std::io::stdout());
    match Vec::from_iter(args.iter().map(String::as_str))[..] {
        ["points", width, height, count, recipe] => {
            points(&pictures(width, height)?, count.parse()?, recipe.parse()?, &mut out)?
        }
        ["flow", width, height] => flows(&pictures(width, height)?, &mut out)?,
        ["quantize", words] => quantize(input, words.parse()?, &mut out)?,
        _ => return Err("the top of its source tells the arguments".into()),
    }
    Ok(out.flush()?)
}

fn line<T: ToString>(out: &mut impl Write, numbers: impl IntoIterator<Item = T>) -> Result<()> {
    Ok(writeln!(out, "{}", Vec::from_iter(numbers.into_iter().map(|number| number.to_string())).join(" "))?)
}

fn points(pictures: &[Picture], count: usize, recipe: Recipe, out: &mut impl Write) -> Result<()> {
    for picture in pictures {
        let started = Instant::now();
        let (positions, descriptors): (Vec<[f32; 2]>, Vec<u8>) = match recipe {
            Recipe::Default => {
                let found = sift::features(best(), picture, count);
                (found.points.iter().map(|it| [it.x, it.y]).collect(), found.descriptors.into_flattened())
            }
            Recipe::Paper(parts) => {
                let found = papers::features(best(), parts.feature, false, std::slice::from_ref(picture));
                (found.spots.iter().map(|it| Place(it.place).position()).collect(), found.descriptors)
            }
        };
        writeln!(out, "frame {}", started.elapsed().as_secs_f64())?;
        let pixel = |at: f32, side: usize| at * picture.long_side() as f32 + side as f32 / 2.0 - 0.5;
        for ([x, y], descriptor) in positions.into_iter().zip(descriptors.chunks(DESCRIPTOR_LENGTH)) {
            let position = [pixel(x, picture.width), pixel(y, picture.height)];
            line(out, position.into_iter().chain(descriptor.iter().map(|&value| value.into())))?;
        }
    }
    Ok(())
}

fn flows(pictures: &[Picture], out: &mut impl Write) -> Result<()> {
    for pair in pictures.as_chunks::<2>().0 {
        let [from, to] = pair.each_ref().map(|picture| flow::layers(best(), picture));
        let [dx, dy] = &flow::flows(best(), &from, &to)[0];
        (0..dx.height).try_for_each(|y| line(out, (0..dx.width).flat_map(|x| [dx.at(x, y), dy.at(x, y)])))?;
    }
    Ok(())
}

fn quantize(descriptors: Vec<u8>, words: usize, out: &mut impl Write) -> Result<()> {
    let set = TrainingSet::new("sift+pq+swgc".parse()?);
    set.add(&descriptors);
    let vocabulary = FlatVocabulary::from_bytes(&set.train(Some(words))?)?;
    let (encoder, features) = (Encoder::new(vocabulary.clone()), Features { spots: Vec::new(), descriptors });
    let words = encoder.words(best(), &features);
    let codes = encoder.residuals(best(), Coding::Product, &features, &words);
    let parts = vocabulary.part_centres.as_chunks::<PART_LENGTH>().0;
    for (&word, code) in words.iter().zip(codes.chunks(DESCRIPTOR_LENGTH / PART_LENGTH)) {
        let centre = vocabulary.centres.as_chunks::<DESCRIPTOR_LENGTH>().0[word as usize].map(i32::from);
        let residual = code.iter().zip(parts.chunks(PART_CENTRES)).flat_map(|(&at, centres)| centres[usize::from(at)]);
        line(out, centre.into_iter().chain(residual.zip(centre).map(|(it, centre)| centre + i32::from(it) - 128)))?;
    }
    Ok(())
}
