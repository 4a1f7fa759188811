use borsh::{BorshDeserialize, BorshSerialize};
use jpeg_encoder::{ColorType, Encoder};

/// A grey picture with square pixels, row by row.
#[derive(Clone, Debug, Default, PartialEq, BorshSerialize, BorshDeserialize)]
pub struct Picture {
    pub width: usize,
    pub height: usize,
    pub pixels: Vec<u8>,
}

impl Picture {
    pub fn from_fn(width: usize, height: usize, mut pixel: impl FnMut(usize, usize) -> u8) -> Self {
        let pixels = (0..height).flat_map(|y| (0..width).map(move |x| (x, y))).map(|(x, y)| pixel(x, y)).collect();
        Self { width, height, pixels }
    }

    pub fn long_side(&self) -> usize {
        self.width.max(self.height)
    }

    /// For showing to people.
    pub fn to_jpeg(&self) -> Vec<u8> {
        jpeg(&self.pixels, self, ColorType::Luma)
    }

    /// Of a red, a green and a blue picture of one size.
    pub fn colour_jpeg([red, green, blue]: &[Self; 3]) -> Vec<u8> {
        let pixels = red.pixels.iter().zip(&green.pixels).zip(&blue.pixels).flat_map(|((&r, &g), &b)| [r, g, b]);
        jpeg(&pixels.collect::<Vec<u8>>(), red, ColorType::Rgb)
    }
}

fn jpeg(pixels: &[u8], size: &Picture, colours: ColorType) -> Vec<u8> {
    let mut bytes = Vec::new();
    Encoder::new(&mut bytes, 85).encode(pixels, size.width as u16, size.height as u16, colours).expect("in memory");
    bytes
}
