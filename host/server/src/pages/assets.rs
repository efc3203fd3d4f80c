//! The style sheet, the script and the icon, which are inside the binary. The sign-in page needs them, so anyone may have them.

use std::sync::LazyLock;

use axum::http::header;
use axum::response::IntoResponse;
use remit_core::types::Digest;

use crate::api::PathOf;
use crate::http::{HttpError, StatusCode};

/// Each one's name, type and parts.
const ASSETS: [(&str, &str, &[&str]); 3] = [
    ("app.css", "text/css; charset=utf-8", &[remit_report::html::STYLE, include_str!("app.css")]),
    ("app.js", "text/javascript; charset=utf-8", &[include_str!("app.js")]),
    ("icon.svg", "image/svg+xml", &[include_str!("icon.svg")]),
];

/// An asset's address. It changes with any of them, so a browser may keep them for good.
pub fn address(name: &str) -> String {
    static VERSION: LazyLock<String> =
        LazyLock::new(|| Digest::of(ASSETS.map(|(_, _, parts)| parts.concat()).concat()).hex());
    format!("/assets/{name}?v={}", &VERSION[..12])
}

pub async fn serve(name: PathOf<String>) -> Result<impl IntoResponse, HttpError> {
    let name = name?.0;
    let missing = || HttpError::new(StatusCode::NOT_FOUND, "there is no such file", "reload the page");
    let (_, kind, parts) = ASSETS.iter().find(|(own, ..)| *own == name).ok_or_else(missing)?;
    Ok(([(header::CONTENT_TYPE, *kind), (header::CACHE_CONTROL, "max-age=31536000, immutable")], parts.concat()))
}
