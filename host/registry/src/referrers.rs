//! The manifests that name another as their subject.

use reqwest::Method;
use reqwest::blocking::RequestBuilder;
use reqwest::header::LINK;

use crate::Error;
use crate::manifest::{ACCEPTED, Descriptor, Digest, MAX_MANIFEST_BYTES, Manifest};
use crate::reply::Reply;
use crate::repository::{Call, Repository};

const MAX_PAGES: usize = 100;
const MAX_LISTED_BYTES: usize = 16 << 20;

/// From all pages, in the registry's order. It is empty if the registry lacks the referrers API.
pub(crate) fn list(repository: &mut Repository, subject: &Digest) -> Result<Vec<Descriptor>, Error> {
    let (mut target, mut listed, mut bytes) = (format!("referrers/{}", subject.as_str()), Vec::new(), 0);
    for number in 0..MAX_PAGES {
        let prepare = &|request: RequestBuilder| request.header("accept", ACCEPTED);
        let call = Call { method: Method::GET, target: &target, prepare, max_reply_bytes: MAX_MANIFEST_BYTES };
        let (index, reply) = match repository.call(&call).and_then(|reply| Ok((Manifest::parse(&reply.body)?, reply))) {
            // A registry without the API may refuse in any way.
            Err(Error::NotFound(_) | Error::Refused(_)) if number == 0 => return Ok(listed),
            // Callers take that error to mean the subject.
            Err(Error::NotFound(problem)) => return Err(Error::Unavailable(problem)),
            page => page?,
        };
        listed.extend(index.manifests.unwrap_or_default());
        bytes += reply.body.len();
        match next_page(&reply)? {
            None => return Ok(listed),
            Some(_) if bytes > MAX_LISTED_BYTES => break,
            Some(next) => target = next,
        }
    }
    Err(Error::Refused(format!("its list of referrers is longer than the limit of {MAX_PAGES} pages or 16 MiB")))
}

fn next_page(reply: &Reply) -> Result<Option<String>, Error> {
    let next = reply.headers(LINK).find_map(next_link).map(|target| reply.url.join(target).map(String::from));
    next.transpose().map_err(|error| Error::Refused(format!("the registry gave a bad URL: {error}")))
}

/// From a header such as `</v2/a?last=1>; rel="next", </v2/a>; rel="first"`.
fn next_link(header: &str) -> Option<&str> {
    let is_next = |parameter: &str| {
        parameter.split_once('=').is_some_and(|(name, relations)| {
            name.trim().eq_ignore_ascii_case("rel")
                && relations.split(['"', ' ', ',']).any(|relation| relation.eq_ignore_ascii_case("next"))
        })
    };
    let mut links = header.split('<').filter_map(|link| link.split_once('>'));
    links.find(|(_, parameters)| parameters.split(';').any(is_next)).map(|(target, _)| target)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_page_is_found_among_other_links() {
        assert_eq!(next_link(r#"</a>; rel="prev", </b?x=1,2;3>; type="t"; rel="next last""#), Some("/b?x=1,2;3"));
        assert_eq!(next_link("<?n=2>;REL=next, </a>; rel=prev"), Some("?n=2"));
        assert_eq!(next_link(r#"</next>; title="next"; rel="prev""#), None);
    }
}
