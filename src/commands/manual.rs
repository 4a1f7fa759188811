use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::CommandFactory;

use crate::Outcome;
use crate::args::Command;

pub fn completions(shell: clap_complete::Shell) -> Result<Outcome> {
    // Through a buffer, because the library panics at a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "reeltrace", &mut script);
    std::io::stdout().write_all(&script)?;
    Ok(Outcome::Done)
}

pub fn pages(folder: Option<PathBuf>) -> Result<Outcome> {
    match folder {
        None => clap_mangen::Man::new(Command::command()).render(&mut std::io::stdout())?,
        Some(folder) => std::fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(Command::command(), &folder))
            .with_context(|| folder.display().to_string())?,
    }
    Ok(Outcome::Done)
}
