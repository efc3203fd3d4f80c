//! `fetch`: GET from the origins in the grant.

use remit_core::types::EvidenceSource;
use remit_services::fetch::{get, system_resolver};
use serde::{Deserialize, Serialize};

use super::bindings::Bytes;
use super::bindings::wit::fetch::{self, Page};
use super::{Agent, Reply};

/// A page as the journal keeps it.
#[derive(Serialize, Deserialize)]
struct Served {
    status: u16,
    media_type: String,
    body: Bytes,
    uri: String,
}

impl fetch::Host for Agent {
    async fn get(&mut self, url: String) -> Reply<Page> {
        let context = &*self.context()?;
        let act = async {
            let page = get(context.grant.fetch.listed(), &url, system_resolver).await?;
            let uri = context.cite(EvidenceSource::Page(page.url.into()), context.workspace().store(&page.body)?, None);
            Ok(Served { status: page.status, media_type: page.media_type, body: page.body.into(), uri })
        };
        let served = context.call("fetch.get", &url, &url, act).await?;
        Ok(served
            .map(|Served { status, media_type, body, uri }| Page { status, media_type, body: body.into(), uri })
            .map_err(Into::into))
    }
}
