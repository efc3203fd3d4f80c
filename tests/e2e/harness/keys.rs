//! SSH keys from the real `ssh-keygen`.

use super::{World, succeed};

pub struct Key {
    /// The path of the private key.
    pub private: String,
    /// The path of the public key.
    pub public: String,
    /// The public key, as a team file has it.
    pub line: String,
}

impl World {
    pub fn key(&self, name: &str) -> Key {
        self.key_of_kind(name, "ed25519")
    }

    pub fn key_of_kind(&self, name: &str, kind: &str) -> Key {
        let (private, public) = (self.path(name), self.path(&format!("{name}.pub")));
        succeed(self.program("ssh-keygen").args(["-q", "-t", kind, "-N", "", "-C", name, "-f", &private]));
        Key { line: std::fs::read_to_string(&public).unwrap().trim().to_owned(), private, public }
    }
}
