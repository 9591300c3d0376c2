//! Holds the Rust SDK to the cases that the others are tested on. A null result stands for an error.

use serde::de::DeserializeOwned;
use serde_json::Value;
use stile_values::{Image, ImagePrefix, Quantity};

fn cases<T: DeserializeOwned>(name: &str) -> Vec<T> {
    let mut all: Value = serde_json::from_str(include_str!("../../../../policy-sdk/value-cases.json")).unwrap();
    serde_json::from_value(all[name].take()).unwrap()
}

#[test]
fn quantities_mean_the_same_in_every_sdk() {
    for (text, canonical) in cases::<(String, Option<String>)>("quantities") {
        assert_eq!(text.parse::<Quantity>().ok().map(|quantity| quantity.to_string()), canonical, "{text}");
    }
    for [left, right, sum, product] in cases::<[String; 4]>("arithmetic") {
        let [a, b] = [left, right].map(|text| text.parse::<Quantity>().unwrap());
        assert_eq!([a.saturating_add(b).to_string(), a.saturating_mul(b).to_string()], [sum, product]);
    }
}

#[test]
fn images_mean_the_same_in_every_sdk() {
    for (text, canonical, latest) in cases::<(String, Option<String>, Option<bool>)>("images") {
        let read = text.parse::<Image>().ok().map(|image| (image.to_string(), image.is_latest()));
        assert_eq!(read, canonical.zip(latest), "{text}");
    }
    for (text, image, matches) in cases::<(String, String, Option<bool>)>("prefixes") {
        let prefix = text.parse::<ImagePrefix>().ok();
        assert_eq!(prefix.map(|prefix| prefix.matches(&image.parse().unwrap())), matches, "{text} and {image}");
    }
}
