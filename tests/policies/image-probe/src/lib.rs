//! Asks the host about an image, as a Pod's annotations say, and reports the answer as a violation.

use stile_policy::prelude::*;

fn validate(_: &NoSettings, review: &Review) -> Result {
    let object = review.object();
    let annotation = |name: &'static str| -> Result<String> {
        Ok(object.get("metadata").get("annotations").get(name).parse()?.unwrap_or_default())
    };
    let image: Image = annotation("image")?.parse()?;
    let (signers, part): (Value, _) = (annotation("signers")?.parse()?, annotation("part")?);
    let pick = |json: String| json.parse::<Value>().ok().and_then(|all| Some(all.pointer(&part)?.to_string()));
    let answer = match annotation("call")?.as_str() {
        "verify" => review.verify_image(&image, signers)?.map(Some),
        "attestations" => review.attestations(&image, signers)?.map(|found| pick(found.to_string())),
        _ => review.image_metadata(&image)?.map(|found| pick(found.to_string())),
    };
    let message = match answer {
        Ok(found) => format!("found {}", found.as_deref().unwrap_or("nothing")),
        Err(reason) => format!("refused: {reason}"),
    };
    review.violation("report", &object, message);
    Ok(())
}

policy! {
    settings: NoSettings,
    kinds: ["Pod"],
    capabilities: ["imageSignatures:optional", "imageMetadata"],
    rules: [("report", "What the host said")],
    validate: validate,
}
