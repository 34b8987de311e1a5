//! Requests that change a hosted collection. Each is safe to repeat.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::messages::Cause;
use crate::model::{Error, Result};
use crate::read::Location;

pub(super) struct Client {
    place: String,
    #[cfg(feature = "http")]
    host: attestory_store::storage::Http,
}

enum Method {
    Post,
    Put,
}

impl Client {
    pub(super) fn new(location: &Location) -> Result<Self> {
        Ok(Self {
            place: location.to_string(),
            #[cfg(feature = "http")]
            host: crate::read::web_host(&location.remembered())?,
        })
    }

    pub(super) fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T> {
        self.call(Method::Post, path, json!(body).to_string().as_bytes())
    }

    pub(super) fn put(&self, path: &str, bytes: &[u8]) -> Result<()> {
        self.call::<Value>(Method::Put, path, bytes).map(drop)
    }

    fn call<T: DeserializeOwned>(&self, method: Method, path: &str, body: &[u8]) -> Result<T> {
        let (status, answer) = self.send(method, path, body)?;
        let answer: Value = serde_json::from_str(&answer).unwrap_or_default();
        match (status, T::deserialize(&answer), Cause::deserialize(&answer["cause"])) {
            (200..300, Ok(value), _) if answer.is_object() => Ok(value),
            (409, ..) => Err(attestory_store::Error::Changed(self.place.clone()).into()),
            (.., Ok(cause)) => Err(cause.into()),
            _ => {
                let message =
                    answer["error"].as_str().unwrap_or("this is not the server's own answer");
                Err(Error::Server { place: self.place.clone(), status, message: message.into() })
            }
        }
    }

    #[cfg(feature = "http")]
    fn send(&self, method: Method, path: &str, body: &[u8]) -> Result<(u16, String)> {
        let answer = match method {
            Method::Post => self.host.post(path, body)?,
            Method::Put => self.host.put(path, body)?,
        };
        Ok((answer.status, answer.body))
    }

    #[cfg(not(feature = "http"))]
    fn send(&self, _: Method, _: &str, _: &[u8]) -> Result<(u16, String)> {
        Err(Error::Unsupported("HTTP"))
    }
}
