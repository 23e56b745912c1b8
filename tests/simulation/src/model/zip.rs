//! Writes zips without compression, as tools other than hotdrop may, and at almost no cost.

use bytes::Bytes;

/// `time` goes into each entry, so equal files can give unequal zips.
pub fn of(files: &[(&str, &str)], time: u16) -> Bytes {
    const FIRST_OF_JANUARY_1980: u16 = 0x21;
    const VERSION: u16 = 20;
    let (mut zip, mut directory) = (Vec::new(), Vec::new());
    for (name, text) in files {
        // The fields that an entry's two headers share.
        let mut shared = halves(&[VERSION, 0, 0, time, FIRST_OF_JANUARY_1980]);
        shared.extend(words(&[crc32(text.as_bytes()), text.len() as u32, text.len() as u32]));
        shared.extend(halves(&[name.len() as u16, 0]));
        let (lengths, place) = (halves(&[0, 0, 0]), words(&[0, zip.len() as u32]));
        let made_by = halves(&[VERSION]);
        let parts: [&[u8]; 6] = [b"PK\x01\x02", &made_by, &shared, &lengths, &place, name.as_ref()];
        directory.extend(parts.concat());
        zip.extend([b"PK\x03\x04", &shared[..], name.as_bytes(), text.as_bytes()].concat());
    }
    let counts = halves(&[0, 0, files.len() as u16, files.len() as u16]);
    let place = words(&[directory.len() as u32, zip.len() as u32]);
    [&zip[..], &directory, b"PK\x05\x06", &counts, &place, &[0, 0]].concat().into()
}

fn halves(values: &[u16]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

fn words(values: &[u32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

fn crc32(bytes: &[u8]) -> u32 {
    let shift = |crc: u32, _| (crc >> 1) ^ if crc & 1 == 1 { 0xEDB8_8320 } else { 0 };
    !bytes.iter().fold(!0, |crc, byte| (0..8).fold(crc ^ u32::from(*byte), shift))
}
