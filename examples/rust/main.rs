//! Runs a detector on each NV12 frame of standard input, and prints the objects that it finds.
//!
//! Build it with `rustc --edition 2021 main.rs $(pkg-config --libs dwell-c) -o find_objects`.

mod dwell;

use std::io::{stdin, ErrorKind, Read};
use std::process::ExitCode;

fn find_objects(model: &str, width: u16, height: u16) -> dwell::Result<()> {
    let detector = dwell::Detector::load(model)?;
    let mut pixels = vec![0; usize::from(width) * usize::from(height) * 3 / 2];
    for number in 0u64.. {
        match stdin().read_exact(&mut pixels) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => break,
            result => result?,
        }
        for object in detector.find(&pixels, width, height)? {
            let label = object.label.as_deref().unwrap_or("object");
            let [left, top, right, bottom] = object.corners;
            println!(
                "frame {number}: {label}, {:.2}, from ({left:.0}, {top:.0}) to ({right:.0}, {bottom:.0})",
                object.score
            );
        }
    }
    Ok(())
}

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if let [model, width, height] = &arguments[..] {
        if let (Ok(width), Ok(height)) = (width.parse(), height.parse()) {
            return match find_objects(model, width, height) {
                Ok(()) => ExitCode::SUCCESS,
                Err(error) => {
                    eprintln!("{error}");
                    ExitCode::FAILURE
                }
            };
        }
    }
    eprintln!("usage: find_objects MODEL WIDTH HEIGHT < FRAMES");
    ExitCode::from(2)
}
