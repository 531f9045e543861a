//! Reads a list one object at a time.
//!
//! A page of large objects can take hundreds of mebibytes, and kube would hold it three times over.
//! So the objects are cut out of the answer as it arrives.

use std::pin::pin;

use futures_util::AsyncBufReadExt;
use kube::api::ListParams;
use kube::core::ListMeta;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{ApiClient, ApiError, PAGE_SIZE, REQUEST_TIMEOUT, RawObject, read, requests_for};
use crate::k8s::Resource;

/// A page without its items.
#[derive(Deserialize)]
struct Envelope {
    #[serde(default)]
    metadata: ListMeta,
}

impl ApiClient {
    /// Reads every page, and gives the resource version from which a watch can follow on.
    pub(super) async fn list_pages(
        &self,
        resource: &'static Resource,
        namespace: Option<&str>,
        params: ListParams,
        mut each: impl FnMut(RawObject),
    ) -> Result<Option<String>, ApiError> {
        let mut params = params.limit(PAGE_SIZE);
        loop {
            let page = self.page(resource, namespace, &params, &mut each);
            let page = tokio::time::timeout(REQUEST_TIMEOUT, page).await;
            let page = page.map_err(|_| ApiError::timed_out())??;
            params.continue_token = page.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(page.resource_version);
            }
        }
    }

    async fn page(
        &self,
        resource: &'static Resource,
        namespace: Option<&str>,
        params: &ListParams,
        each: &mut impl FnMut(RawObject),
    ) -> Result<ListMeta, ApiError> {
        let open = || async {
            let request = requests_for(resource, namespace).list(params);
            self.client.request_stream(request.map_err(kube::Error::BuildRequest)?).await
        };
        let mut body = pin!(read(open).await?);
        let mut splitter = Splitter::default();
        loop {
            let bytes = body.fill_buf().await;
            let bytes = bytes.map_err(|error| ApiError::Unreachable(error.to_string()))?;
            if bytes.is_empty() {
                return Ok(decode::<Envelope>(&splitter.envelope)?.metadata);
            }
            for &byte in bytes {
                if let Some(item) = splitter.push(byte) {
                    each(decode(&item)?);
                }
            }
            let length = bytes.len();
            body.consume_unpin(length);
        }
    }
}

fn decode<T: DeserializeOwned>(json: &[u8]) -> Result<T, ApiError> {
    serde_json::from_slice(json).map_err(|error| kube::Error::SerdeError(error).into())
}

/// Parts the JSON of a list into its items and all the rest. `items` is the only array at the top.
#[derive(Default)]
struct Splitter {
    envelope: Vec<u8>,
    item: Vec<u8>,
    depth: usize,
    is_in_array: bool,
    is_in_string: bool,
    is_escaped: bool,
}

impl Splitter {
    /// The list's own braces and the brackets of `items` are open.
    const BETWEEN_ITEMS: usize = 2;

    /// Gives the item that this byte ends.
    fn push(&mut self, byte: u8) -> Option<Vec<u8>> {
        let depth_before = self.depth;
        match byte {
            _ if self.is_escaped => self.is_escaped = false,
            b'"' => self.is_in_string = !self.is_in_string,
            _ if self.is_in_string => self.is_escaped = byte == b'\\',
            b'{' | b'[' => {
                self.depth += 1;
                if self.depth == Self::BETWEEN_ITEMS {
                    self.is_in_array = byte == b'[';
                }
            }
            b'}' | b']' => self.depth = self.depth.saturating_sub(1),
            b',' if self.is_in_array && self.depth == Self::BETWEEN_ITEMS => return None,
            _ => {}
        }
        if !self.is_in_array || self.depth.max(depth_before) <= Self::BETWEEN_ITEMS {
            self.envelope.push(byte);
            return None;
        }
        self.item.push(byte);
        (self.depth == Self::BETWEEN_ITEMS).then(|| std::mem::take(&mut self.item))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn the_items_come_out_whole_whatever_their_strings_hold() {
        let items = [json!({"a": "}],\"\\", "b": [{"c": []}, 1]}), json!({}), json!({"é": "{["})];
        let list = json!({"items": items, "metadata": {"continue": "]", "resourceVersion": "7"}});
        for text in [list.to_string(), format!("{list:#}")] {
            let mut splitter = Splitter::default();
            let cut = text.bytes().filter_map(|byte| splitter.push(byte));
            assert_eq!(Vec::from_iter(cut.map(|item| decode::<Value>(&item).unwrap())), items);
            let rest: Value = decode(&splitter.envelope).unwrap();
            assert_eq!(rest, json!({"items": [], "metadata": list["metadata"]}));
        }
    }

    #[test]
    fn a_list_that_is_cut_short_is_not_taken_for_a_whole_one() {
        let mut splitter = Splitter::default();
        br#"{"metadata": {}, "items": [{}"#.iter().for_each(|&byte| drop(splitter.push(byte)));
        assert!(decode::<Envelope>(&splitter.envelope).is_err());
    }
}
