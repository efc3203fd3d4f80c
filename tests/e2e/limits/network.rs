//! `fetch`, and the proxy for `[setup]`. Every server is the test's own.

use std::io::{Read, Write};

use super::*;

/// `/hops/N` redirects N times, `/bytes/N` has N bytes, and `/silent` never answers.
fn site() -> String {
    http::serve(|request, stream| {
        let number = |prefix| request.path.strip_prefix(prefix).map(|number| number.parse::<usize>().unwrap());
        if let Some(hops @ 1..) = number("/hops/") {
            http::respond(stream, 302, &[("location", &format!("/hops/{}", hops - 1))], "");
        } else if request.path == "/silent" {
            stream.read_exact(&mut [0]).ok();
        } else {
            http::respond(stream, 200, &[], "");
            stream.write_all(&vec![b'x'; number("/bytes/").unwrap_or(1)]).ok();
        }
    })
}

fn url_of_length(origin: &str, bytes: usize) -> String {
    format!("{origin}/{}", "x".repeat(bytes - origin.len() - 1))
}

fn fetch(origin: &str, urls: &[String]) -> Vec<Value> {
    let world = World::new(&[]);
    let script = json!([["each", urls, [["fetch", "$it"], ["value", null]]]]);
    world.run(&online(script, unused_model(), json!([origin]), json!([]))).exits(0);
    world.calls("t1", "fetch.get")
}

#[test]
fn a_fetch_may_have_a_url_of_2048_bytes_and_10_redirects() {
    let site = site();
    let urls =
        [url_of_length(&site, 2048), url_of_length(&site, 2049), format!("{site}/hops/10"), format!("{site}/hops/11")];
    let answers = fetch(&site, &urls);
    assert_eq!(each(&answers, "/status"), json!([200, null, 200, null]));
    assert_has(&answers[1], "is not a URL of at most 2048 bytes");
    assert_has(&answers[3], "it redirects more than 10 times");
}

#[test]
#[ignore = "waits for a minute"]
fn on_request_a_page_may_be_8_mib_and_take_a_minute() {
    let site = site();
    let answers = fetch(
        &site,
        &[format!("{site}/bytes/{}", 8 * MIB), format!("{site}/bytes/{}", 8 * MIB + 1), format!("{site}/silent")],
    );
    assert_eq!(answers[0]["status"], 200);
    assert_has(&answers[1], "the page is over 8 MiB");
    assert_has(&answers[2], "timed out");
}

/// What a Python script prints as `[setup]`'s command. It has `connect()`, and `ask(URL)`, which gives a status and a body.
fn setup_prints(site: &str, script: &str) -> Vec<String> {
    let start = format!(
        r#"import http.client, select
def connect():
    connection = http.client.HTTPConnection("{}")
    connection.connect()
    return connection
kept = connect()
def ask(url, method="GET"):
    kept.request(method, url)
    reply = kept.getresponse()
    return f"{{reply.status}} {{reply.read().decode()}}"
"#,
        site.strip_prefix("http://").unwrap()
    );
    let world = World::new(&[("setup.py", &(start + script))]);
    let setup =
        json!({ "command": "python3 setup.py > seen", "inputs": ["setup.py"], "outputs": ["seen"], "origins": [site] });
    world.run(&lone_coder(json!([["exec", "sh", ["cat seen"]]])).with("setup", setup)).exits(1);
    world.calls("t1", "exec.exec")[0]["text"].as_str().unwrap().lines().map(str::to_owned).collect()
}

#[test]
fn the_proxy_takes_a_url_of_4096_bytes_and_10_redirects() {
    let site = site();
    let urls =
        [url_of_length(&site, 4096), url_of_length(&site, 4097), format!("{site}/hops/10"), format!("{site}/hops/11")];
    let seen = setup_prints(&site, &format!("for url in {urls:?}: print(ask(url))"));
    assert_eq!([&seen[0], &seen[2]], ["200 x", "200 x"]);
    assert_has(&seen[1], "400 Remit's proxy: the URL is invalid or longer than 4,096 bytes");
    assert_has(&seen[3], "502 Remit's proxy: the server redirects more than 10 times");
}

#[test]
fn the_proxy_serves_512_connections_and_the_next_waits_its_turn() {
    let script = r#"def answered(connection, seconds):
    return bool(select.select([connection.sock], [], [], seconds)[0])
others = []
for _ in range(511):
    others.append(connect())
    others[-1].request("POST", "/")
    assert answered(others[-1], 100)
late = connect()
late.request("GET", "/")
print(answered(late, 0.3))
kept.close()
print(late.getresponse().status)"#;
    assert_eq!(setup_prints(&site(), script), ["False", "200"]);
}

#[test]
#[ignore = "makes 200,000 requests"]
fn on_request_the_proxy_takes_200000_requests() {
    // The proxy answers a POST itself, which is quicker.
    let seen = setup_prints(&site(), "for _ in range(199_999): ask('/', 'POST')\nprint(ask('/'))\nprint(ask('/'))");
    assert_eq!(seen, ["200 x", "429 Remit's proxy allows at most 200000 requests for one setup"]);
}
