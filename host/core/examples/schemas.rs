//! Writes `wit/schemas` from the types in `contract`. `make docs` runs this.

fn main() -> std::io::Result<()> {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../wit/schemas");
    for (name, schema) in remit_core::contract::schemas() {
        std::fs::write(folder.join(format!("{name}.json")), format!("{schema:#}\n"))?;
    }
    Ok(())
}
