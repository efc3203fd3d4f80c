//! TLS to the database, with the meanings that libpq gives to `sslmode`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use remit_core::types::{Hint, problem, text};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_rustls::rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use tokio_rustls::rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use tokio_rustls::rustls::crypto::{self, WebPkiSupportedAlgorithms};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use tokio_rustls::rustls::server::ParsedCertificate;
use tokio_rustls::rustls::{ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

pub struct TlsSettings {
    pub mode: Option<String>,
    /// A file, or the word `system`.
    pub root_certificates: Option<PathBuf>,
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
}

pub fn configure(settings: TlsSettings) -> Result<(SslMode, MakeRustlsConnect)> {
    let wants_system = settings.root_certificates.as_deref() == Some(Path::new("system"));
    let name = settings.mode.as_deref().unwrap_or(if wants_system { "verify-full" } else { "prefer" });
    let mode = match name {
        "disable" => SslMode::Disable,
        "allow" | "prefer" => SslMode::Prefer,
        "require" | "verify-ca" | "verify-full" => SslMode::Require,
        _ => {
            let hint = "use verify-full, verify-ca, require, prefer or disable";
            return Err(problem(format!("`{}` is no sslmode", text::one_line(name, 40)), hint));
        }
    };
    let provider = Arc::new(crypto::aws_lc_rs::default_provider());
    let builder = ClientConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions()?;
    let roots = settings.root_certificates.filter(|_| !wants_system && mode != SslMode::Disable);
    let builder = if roots.is_none() && (wants_system || name.starts_with("verify")) {
        builder.with_platform_verifier()?
    } else {
        let verifier = Verifier {
            roots: roots.map(|path| read_certificates(&path, "sslrootcert")).transpose()?,
            checks_name: name == "verify-full",
            algorithms: provider.signature_verification_algorithms,
        };
        builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier))
    };
    let mut config = match (settings.certificate, settings.key) {
        (Some(certificate), Some(key)) => {
            let key = PrivateKeyDer::from_pem_file(&key).or_problem(
                format!("can't read the sslkey `{}`", key.display()),
                "name a private key in PEM, with no passphrase",
            )?;
            let config = builder.with_client_auth_cert(read_certificates(&certificate, "sslcert")?, key);
            config.or_problem("the sslcert and the sslkey can't be used", "name a certificate and its own key")?
        }
        (None, None) => builder.with_no_client_auth(),
        _ => return Err(problem("the database has only one of sslcert and sslkey", "give both, or neither")),
    };
    config.alpn_protocols = vec![b"postgresql".to_vec()];
    Ok((mode, MakeRustlsConnect::new(config)))
}

fn read_certificates(path: &Path, setting: &str) -> Result<Vec<CertificateDer<'static>>> {
    let read = || {
        let certificates = CertificateDer::pem_file_iter(path)?.collect::<Result<Vec<_>, _>>()?;
        anyhow::ensure!(!certificates.is_empty(), "it has no certificate");
        Ok(certificates)
    };
    read().or_problem(format!("can't read the {setting} `{}`", path.display()), "name a file of certificates in PEM")
}

/// As in libpq, the server's certificate is checked only if there are root certificates.
#[derive(Debug)]
struct Verifier {
    roots: Option<Vec<CertificateDer<'static>>>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(roots) = &self.roots else { return Ok(ServerCertVerified::assertion()) };
        let parsed = ParsedCertificate::try_from(certificate)?;
        // A certificate that signs itself is often its own root, which the usual check has no room for.
        if !roots.iter().any(|root| root == certificate) {
            let mut store = RootCertStore::empty();
            store.add_parsable_certificates(roots.iter().cloned());
            verify_server_cert_signed_by_trust_anchor(&parsed, &store, chain, now, self.algorithms.all)?;
        }
        if self.checks_name {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
