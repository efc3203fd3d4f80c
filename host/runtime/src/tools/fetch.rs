//! `fetch`: makes HTTP GET requests to the origins in the role's grant.

use remit_core::types::EvidenceSource;
use remit_services::fetch::{get, system_resolver};
use serde::{Deserialize, Serialize};

use super::bindings::Bytes;
use super::bindings::wit::fetch::{self, Page};
use super::{Agent, Reply};

/// A page as it is journaled.
#[derive(Serialize, Deserialize)]
struct RecordedPage {
    status: u16,
    media_type: String,
    body: Bytes,
    uri: String,
}

impl From<RecordedPage> for Page {
    fn from(page: RecordedPage) -> Self {
        Self { status: page.status, media_type: page.media_type, body: page.body.into(), uri: page.uri }
    }
}

impl fetch::Host for Agent {
    async fn get(&mut self, url: String) -> Reply<Page> {
        let context = &*self.context()?;
        let work = async {
            let page = get(context.grant.fetch.listed(), &url, system_resolver).await?;
            let object = context.workspace().store_blob(&page.body)?;
            let uri = context.cite(EvidenceSource::Page(page.url.into()), object, None);
            Ok(RecordedPage { status: page.status, media_type: page.media_type, body: page.body.into(), uri })
        };
        let page = context.call("fetch.get", &url, &url, work).await?;
        Ok(page.map(Page::from).map_err(Into::into))
    }
}
