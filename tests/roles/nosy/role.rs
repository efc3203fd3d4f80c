//! Returns what it could reach through WASI, or crashes.

use remit_sdk::{Brief, Failure, Fields, Role, Value};

struct Nosy;
remit_sdk::export!(Nosy);

#[inline(never)]
fn run_out() {
    panic!("out of cheese");
}

impl Role for Nosy {
    fn work(brief: &Brief) -> Result<Value, Failure> {
        if brief.goal == "crash" {
            run_out();
        }
        let tries = [
            ("file", std::fs::read(brief.config.text("file")).is_ok()),
            ("folder", std::fs::read_dir("/").is_ok()),
            ("environment", std::env::var("CANARY").is_ok()),
            ("socket", std::net::TcpStream::connect(format!("127.0.0.1:{}", brief.config["port"])).is_ok()),
        ];
        Ok(tries.iter().filter(|(_, reached)| *reached).map(|(name, _)| *name).collect())
    }
}
