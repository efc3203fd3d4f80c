//! Writes a job's types.

pub fn source(_job: &super::model::Job) -> String {
    format!("// {}\n", super::NOTICE)
}
