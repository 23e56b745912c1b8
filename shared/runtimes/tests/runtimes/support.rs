use std::io::{Cursor, Write};

use hotdrop_runtimes::{Catalogue, Error, Recipe, assemble, inspect};
use zip::{System, ZipArchive, ZipWriter, write::SimpleFileOptions};

/// A name that ends in `@` is a link to its content, and one that ends in `*` is executable.
pub fn zipped<C: AsRef<[u8]>>(files: &[(&str, C)]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let options = SimpleFileOptions::default().system(System::Unix);
    for (name, content) in files {
        if let Some(link) = name.strip_suffix('@') {
            zip.add_symlink(link, String::from_utf8_lossy(content.as_ref()), options).unwrap();
        } else {
            let mode = if name.ends_with('*') { 0o700 } else { 0o600 };
            zip.start_file(name.trim_end_matches('*'), options.unix_permissions(mode)).unwrap();
            zip.write_all(content.as_ref()).unwrap();
        }
    }
    zip.finish().unwrap().into_inner()
}

pub fn recipe(runtime: &str, source: &[u8]) -> Result<Recipe, Error> {
    inspect(Cursor::new(source), Catalogue::built_in(), runtime, "x86_64")
}

pub fn assembled(source: &[u8], dependencies: Option<&[u8]>) -> Result<Vec<u8>, Error> {
    let mut package = Cursor::new(Vec::new());
    assemble(Cursor::new(source), dependencies.map(Cursor::new), &mut package)?;
    Ok(package.into_inner())
}

pub fn archive(zip: &[u8]) -> ZipArchive<Cursor<&[u8]>> {
    ZipArchive::new(Cursor::new(zip)).unwrap()
}
