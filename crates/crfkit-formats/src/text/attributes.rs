//! The fields of CRFsuite's format: `name` or `name:value`, in which `\:` and `\\` stand for `:` and `\`.

use std::borrow::Cow;

/// The name and the value in a field, or the text after the colon if that is no finite number.
pub fn attribute(field: &str) -> Result<(Cow<'_, str>, f32), &str> {
    if !field.contains([':', '\\']) {
        return Ok((field.into(), 1.0));
    }
    let (mut name, mut characters) = (String::new(), field.chars());
    while let Some(character) = characters.next() {
        match character {
            '\\' if characters.as_str().starts_with([':', '\\']) => name.extend(characters.next()),
            ':' => {
                let value = characters.as_str().parse().ok().filter(|value: &f32| value.is_finite());
                return value.map(|value| (name.into(), value)).ok_or(characters.as_str());
            }
            _ => name.push(character),
        }
    }
    Ok((name.into(), 1.0))
}
