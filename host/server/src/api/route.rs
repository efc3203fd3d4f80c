//! A route of the API. One declaration gives both its handler, behind the check of its token, and its part of the
//! OpenAPI document, so that the two can't differ.

use std::collections::BTreeMap;

use axum::Extension;
use axum::extract::{Request, State};
use axum::handler::Handler;
use axum::http::{Method, header};
use axum::middleware::{self, Next};
use axum::response::Response;
use axum::routing::{self, MethodRouter};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Value, json};

use crate::app::App;
use crate::http::{HttpError, Peer, admit, read_body, require_scope};
use crate::limits;
use crate::ticket::Fault;
use crate::tokens::Scope;

type SchemaOf = fn(&mut SchemaGenerator) -> Schema;

/// Who may call a route.
#[derive(Clone, Copy)]
pub enum Access {
    Anyone,
    /// A forge, whose signature the handler checks.
    Webhook,
    Token(Scope),
}

pub struct Route {
    method: Method,
    pub path: &'static str,
    access: Access,
    handler: MethodRouter<App>,
    id: &'static str,
    summary: &'static str,
    query: Option<SchemaOf>,
    header: Option<Value>,
    body: Option<SchemaOf>,
    responses: BTreeMap<u16, (&'static str, Content)>,
}

enum Content {
    Nothing,
    Text,
    Json(SchemaOf),
}

impl Route {
    pub fn get<T: 'static>(path: &'static str, access: Access, handler: impl Handler<T, App>) -> Self {
        Self::new(Method::GET, path, access, routing::get(handler))
    }

    pub fn post<T: 'static>(path: &'static str, access: Access, handler: impl Handler<T, App>) -> Self {
        Self::new(Method::POST, path, access, routing::post(handler))
    }

    fn new(method: Method, path: &'static str, access: Access, handler: MethodRouter<App>) -> Self {
        let responses = BTreeMap::new();
        let mut route = Self {
            method,
            path,
            access,
            handler,
            id: "",
            summary: "",
            query: None,
            header: None,
            body: None,
            responses,
        };
        if !matches!(access, Access::Anyone) {
            route = route
                .fails(401, "The token or the signature is missing, wrong or revoked.")
                .fails(408, "The body came too slowly.")
                .fails(413, "The body is too large.")
                .fails(429, "There are too many requests, or the queue is full. `Retry-After` says how long to wait.")
                .fails(503, "The server can't reach its database.");
        }
        if matches!(access, Access::Token(_)) {
            route = route.fails(403, "The token lacks a scope, or its person may not do this.");
        }
        if path.contains('{') {
            route =
                route.fails(400, "The request is malformed.").fails(404, "The server has no such run or repository.");
        }
        route
    }

    pub fn about(self, id: &'static str, summary: &'static str) -> Self {
        Self { id, summary, ..self }
    }

    /// Each field of `T` is a parameter.
    pub fn query<T: JsonSchema>(self) -> Self {
        Self { query: Some(T::json_schema), ..self }.fails(400, "The request is malformed.")
    }

    /// An optional header, as OpenAPI describes a parameter.
    pub fn header(self, parameter: Value) -> Self {
        Self { header: Some(parameter), ..self }
    }

    pub fn body<T: JsonSchema>(self) -> Self {
        Self { body: Some(SchemaGenerator::subschema_for::<T>), ..self }
            .fails(400, "The request is malformed.")
            .fails(415, "The body is not `application/json`.")
            .fails(422, "The body has a field that is wrong, missing or unknown.")
    }

    pub fn gives<T: JsonSchema>(self, status: u16, description: &'static str) -> Self {
        self.responds(status, description, Content::Json(SchemaGenerator::subschema_for::<T>))
    }

    pub fn gives_text(self, description: &'static str) -> Self {
        self.responds(200, description, Content::Text)
    }

    pub fn gives_nothing(self, description: &'static str) -> Self {
        self.responds(204, description, Content::Nothing)
    }

    pub fn fails(self, status: u16, description: &'static str) -> Self {
        self.gives::<Fault>(status, description)
    }

    fn responds(mut self, status: u16, description: &'static str, content: Content) -> Self {
        self.responses.insert(status, (description, content));
        self
    }

    pub fn into_handler(self, app: &App) -> MethodRouter<App> {
        self.handler.route_layer(middleware::from_fn_with_state((app.clone(), self.access), guard))
    }

    fn operation(&self, generator: &mut SchemaGenerator) -> Value {
        let in_path = self.path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
        let mut parameters: Vec<_> = in_path
            .map(|name| json!({ "name": name, "in": "path", "required": true, "schema": { "type": "string" } }))
            .collect();
        parameters.extend(self.query.iter().flat_map(|schema_of| query_parameters(&schema_of(generator))));
        parameters.extend(self.header.clone());
        let mut responses = json!({});
        for (status, (description, content)) in &self.responses {
            let mut response = json!({ "description": description });
            match content {
                Content::Nothing => {}
                Content::Text => response["content"]["text/plain"]["schema"] = json!({ "type": "string" }),
                Content::Json(schema_of) => {
                    response["content"]["application/json"]["schema"] = schema_of(generator).into()
                }
            }
            responses[status.to_string()] = response;
        }
        let mut operation = json!({ "operationId": self.id, "summary": self.summary, "parameters": parameters, "responses": responses });
        operation["security"] = match self.access {
            Access::Token(scope) => json!([{ "token": [scope] }]),
            Access::Anyone | Access::Webhook => json!([]),
        };
        if let Some(schema_of) = self.body {
            operation["requestBody"] =
                json!({ "required": true, "content": { "application/json": { "schema": schema_of(generator) } } });
        }
        operation
    }
}

/// A parameter that is left out is absent, and never null.
fn query_parameters(fields: &Schema) -> Vec<Value> {
    let parameter = |(name, schema): (&String, &Value)| {
        let mut schema = schema.clone();
        let description = schema["description"].clone();
        if let Some(first) = schema["type"].get(0).cloned() {
            schema["type"] = first;
        } else if let Some(first) = schema["anyOf"].get(0).cloned() {
            schema = first;
        }
        json!({ "name": name, "in": "query", "description": description, "schema": schema })
    };
    fields.as_value()["properties"].as_object().into_iter().flatten().map(parameter).collect()
}

/// The API takes a token only from the `Authorization` header. Another site can't make a browser send that.
async fn guard(
    State((app, access)): State<(App, Access)>,
    Extension(peer): Extension<Peer>,
    mut request: Request,
    next: Next,
) -> Result<Response, HttpError> {
    let scope = match access {
        Access::Anyone => return Ok(next.run(request).await),
        Access::Webhook => return Ok(next.run(read_body(request, limits::BODY_BYTES).await?).await),
        Access::Token(scope) => scope,
    };
    let given = request.headers().get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let secret = given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, secret)| secret.trim());
    let token = admit(&app, peer, secret.map(|secret| app.database.token_with_secret(secret)).transpose()?.flatten())?;
    require_scope(&token, scope)?;
    request.extensions_mut().insert(token);
    Ok(next.run(read_body(request, limits::BODY_BYTES).await?).await)
}

pub fn openapi_document(routes: &[Route]) -> Value {
    let mut generator = SchemaSettings::draft2020_12()
        .with(|settings| settings.definitions_path = "/components/schemas".into())
        .into_generator();
    let mut paths = json!({});
    for route in routes {
        paths[route.path][route.method.as_str().to_lowercase()] = route.operation(&mut generator);
    }
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "Remit",
            "version": env!("CARGO_PKG_VERSION"),
            "description": "Tickets go in, and verified branches come out. Later releases may add fields, statuses and kinds of event.",
        },
        "paths": paths,
        "components": {
            "schemas": generator.take_definitions(true),
            "securitySchemes": {
                "token": { "type": "http", "scheme": "bearer", "description": "From `remit token new`. The scope `admin` includes the others." },
            },
        },
    })
}
