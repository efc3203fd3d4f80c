//! Opens the ZIP archive that a DOCX or XLSX file is.

use std::io::{Cursor, Read};

use zip::ZipArchive;

use crate::{Cause, Flaw};

/// The most XML that one archive may unpack to.
const MAX_XML_BYTES: u64 = 256 << 20;
/// Office keeps a file with a password in this older kind of container.
const COMPOUND_FILE: &[u8] = b"\xd0\xcf\x11\xe0";

pub struct Archive<'a> {
    zip: ZipArchive<Cursor<&'a [u8]>>,
    pub names: Vec<String>,
}

impl<'a> Archive<'a> {
    pub fn open(bytes: &'a [u8]) -> Result<Self, Flaw> {
        if bytes.starts_with(COMPOUND_FILE) {
            return Err(Flaw::new(Cause::Encrypted, "it needs a password, or is in the format of Office 2003"));
        }
        let mut zip =
            ZipArchive::new(Cursor::new(bytes)).map_err(|_| Flaw::damaged("it is cut off, or is not a ZIP archive"))?;
        let mut names = Vec::new();
        let mut xml_bytes = 0_u64;
        for index in 0..zip.len() {
            let part = zip.by_index_raw(index).map_err(Flaw::damaged)?;
            let name = String::from_utf8_lossy(part.name_raw()).into_owned();
            if part.encrypted() {
                return Err(Flaw::new(Cause::Encrypted, "it needs a password"));
            }
            if name.ends_with(".xml") {
                xml_bytes = xml_bytes.saturating_add(part.size());
            }
            names.push(name);
        }
        if xml_bytes > MAX_XML_BYTES {
            return Err(Flaw::new(Cause::TooLarge, "it unpacks to more than 256 MiB of XML"));
        }
        Ok(Self { zip, names })
    }

    /// Unpacks one part, which can't be longer than the archive says.
    pub fn text(&mut self, name: &str) -> Result<String, Flaw> {
        let part = self.zip.by_name(name).map_err(Flaw::damaged)?;
        let size = part.size();
        let mut bytes = Vec::new();
        part.take(size + 1).read_to_end(&mut bytes).map_err(Flaw::damaged)?;
        if bytes.len() as u64 > size {
            return Err(Flaw::damaged("it unpacks to more than it says"));
        }
        match encoding_rs::UTF_8.decode(&bytes) {
            (text, _, false) => Ok(text.into_owned()),
            (_, encoding, true) => Err(Flaw::new(Cause::Undecodable, format!("its XML is not {}", encoding.name()))),
        }
    }
}
