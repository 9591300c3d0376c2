//! Places in files, for the formats that keep them apart from the message.

use std::path::Path;

use stile_manifest::Place;

/// Not so for standard input, nor for an object of a cluster, which has its URL's path and no line.
pub fn is_file(place: &Place<'_>) -> bool {
    place.file != "-" && (place.line > 0 || !place.file.starts_with('/'))
}

/// The `file:line` or `file` that the message about a bad input starts with, if there is such a file.
pub fn leading(message: &str) -> Option<Place<'_>> {
    const MAX_PATH_BYTES: usize = 4096;
    let colons = message.match_indices(':').map(|(at, _)| at).take_while(|at| *at < MAX_PATH_BYTES);
    let (file, rest) =
        colons.map(|at| (&message[..at], &message[at + 1..])).find(|(file, _)| Path::new(file).is_file())?;
    let digits = rest.split(|character: char| !character.is_ascii_digit()).next()?;
    Some(Place { file, line: digits.parse().unwrap_or(1) })
}
