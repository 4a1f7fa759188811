//! No input may cause a panic. Its first byte chooses who gets the rest.
//!
//! `make fuzz` looks for one that does, guided by coverage. The test here tries some at random.

mod index;

use index::INDEXES;
use reeltrace_proto::AddRequest;
use reeltrace_proto::add_request::Part;
use reeltrace_proto::records::{BACKUP, Reader, Writer};
use reeltrace_shard_node::{Block, BlockWriter, FrameNumber, Posting};
use reeltrace_signature::{Method, Recipe, thumbnails};

const RECIPE: u8 = 0;
const THUMBNAILS: u8 = 1;
const BLOCK: u8 = 2;
const VOCABULARY: u8 = 3;
const RECORDS: u8 = 4;
const VIDEO: u8 = 5;

pub fn feed(input: &[u8]) {
    match input {
        [RECIPE, text @ ..] => {
            if let Ok(recipe) = String::from_utf8_lossy(text).parse::<Recipe>() {
                assert_eq!(recipe.to_string().parse(), Ok(recipe));
            }
        }
        [THUMBNAILS, bytes @ ..] => {
            if let Ok(chunk) = thumbnails::decode(bytes) {
                assert_eq!(thumbnails::decode(&thumbnails::encode(&chunk)), Ok(chunk));
            }
        }
        [BLOCK, code_bytes, bytes @ ..] => {
            if let Ok(block) = Block::parse(bytes, usize::from(*code_bytes)) {
                block
                    .lists(&[0, 3, 4, 70, u32::MAX])
                    .iter()
                    .for_each(|it| it.1.of_pieces(1..3).postings().for_each(drop));
                block.list(3).iter().for_each(|list| list.postings().for_each(drop));
            }
        }
        [VOCABULARY, which @ 0..2, bytes @ ..] => {
            drop(Method::new(INDEXES[usize::from(*which)].recipe, &resealed(bytes)))
        }
        [RECORDS, bytes @ ..] => index::RUNTIME.block_on(async {
            if let Ok(mut reader) = Reader::start(bytes, BACKUP).await {
                while let Ok(Some(AddRequest { .. })) = reader.read().await {}
            }
        }),
        [VIDEO, which @ 0..2, bytes @ ..] => INDEXES[usize::from(*which)].try_video(bytes),
        _ => {}
    }
}

/// With the right checksum, which would otherwise keep every change from the parser.
fn resealed(file: &[u8]) -> Vec<u8> {
    let head = file.iter().position(|&byte| byte == b'\n').map_or(0, |line| line + 1 + size_of::<u32>());
    let body = file.get(head + blake3::OUT_LEN..).unwrap_or_default();
    [&file[..head.min(file.len())], blake3::hash(body).as_bytes(), body].concat()
}

/// Sound inputs of each kind.
pub fn seeds() -> Vec<Vec<u8>> {
    let mut block = BlockWriter::default();
    for word in 0..5 {
        block.push(
            word,
            &[0, 1, 2].map(|piece| Posting { frame: FrameNumber::new(piece, word), place: 7, code: &[9; 8] }),
        );
    }
    let mut seeds = vec![
        [&[RECIPE], &b"fsift+pq+twgc+vgbs"[..]].concat(),
        [&[RECIPE], &b"saliency+tfidf"[..]].concat(),
        [&[THUMBNAILS], &INDEXES[0].chunk[..]].concat(),
        [vec![BLOCK, 8], block.take().expect("it has lists").1].concat(),
        [vec![RECORDS], index::RUNTIME.block_on(short_backup()).expect("it is in memory")].concat(),
    ];
    for (which, index) in (0..).zip(&*INDEXES) {
        seeds.extend([
            [&[VOCABULARY, which], &index.vocabulary[..]].concat(),
            [&[VIDEO, which], &index.seed[..]].concat(),
        ]);
    }
    seeds
}

async fn short_backup() -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut writer = Writer::start(&mut bytes, BACKUP).await?;
    for part in [Part::Start(Default::default()), Part::Piece(Default::default()), Part::Commit(Default::default())] {
        writer.write(&AddRequest::from(part)).await?;
    }
    writer.finish().await.map(|()| bytes)
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    #[test]
    fn a_few_changed_bytes_never_cause_a_panic() {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        for seed in super::seeds() {
            for _ in 0..150 {
                let mut input = seed.clone();
                for _ in 0..rng.random_range(1..4) {
                    // Lengths and times are near the start.
                    let reach = if rng.random() { seed.len().min(200) } else { seed.len() };
                    input[rng.random_range(1..reach)] = rng.random();
                }
                super::feed(&input);
            }
        }
    }
}
