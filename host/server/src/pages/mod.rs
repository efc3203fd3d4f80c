//! The web page. Each view is HTML that works with no script; `app.js` keeps it up to date.

mod actions;
mod assets;
mod inbox;
mod layout;
mod new_run;
mod parts;
mod run;
mod runs;
mod session;
mod team;

use axum::extract::rejection::FormRejection;
use axum::routing::{get, post};
use axum::{Form, Router, middleware};

use crate::app::App;
use crate::http::{HttpError, StatusCode};
use crate::tokens::Scope;

type FormOf<T> = Result<Form<T>, FormRejection>;

pub fn router(app: &App) -> Router<App> {
    let no_page = HttpError::new(StatusCode::NOT_FOUND, "there is no such page", "start from the inbox");
    let routes = [
        ("/", Scope::Read, get(inbox::show)),
        ("/runs", Scope::Read, get(runs::show)),
        ("/runs/new", Scope::Submit, get(new_run::show).post(new_run::submit)),
        ("/runs/{run}", Scope::Read, get(run::show)),
        ("/runs/{run}/patch", Scope::Read, get(run::patch)),
        ("/runs/{run}/answer", Scope::Answer, post(actions::answer)),
        ("/runs/{run}/tell", Scope::Submit, post(actions::tell)),
        ("/runs/{run}/cancel", Scope::Submit, post(actions::cancel)),
        ("/runs/{run}/resume", Scope::Submit, post(actions::resume)),
        ("/runs/{run}/swap", Scope::Admin, post(actions::swap)),
        ("/team", Scope::Read, get(team::show_first)),
        ("/team/{repo}", Scope::Read, get(team::show)),
    ];
    let mut router = Router::new();
    for (path, scope, handler) in routes {
        router = router
            .route(path, handler.route_layer(middleware::from_fn_with_state((app.clone(), scope), session::guard)));
    }
    router
        .route("/sign-in", get(session::show_sign_in).post(session::sign_in))
        .route("/sign-out", post(session::sign_out))
        .route("/assets/{name}", get(assets::serve))
        .fallback(no_page)
        .layer(middleware::from_fn_with_state(app.clone(), session::refuse_other_sites))
        .layer(middleware::from_fn_with_state(app.clone(), layout::show_errors))
}
