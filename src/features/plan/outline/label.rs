//! The name by which a plan numbers a task, such as "Story 3", "Aufgabe 2", "T014", "US-001", "Stage B" or "1.2".

const MOST_WORDS: usize = 3;
const CHINESE_NUMERALS: &str = "一二三四五六七八九十";
/// This comes before an ordinal, as in 第一步.
const CHINESE_ORDINAL: &str = "第";

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Label {
    /// The last word before the number, in lower case. It is empty for a bare number.
    pub noun: String,
    /// The number or the letter, as [`plain_id`] gives it.
    pub id: String,
    /// Its form shows that it is a name, and not a part of a sentence as in "Add 2 tests".
    pub is_firm: bool,
    /// How many bytes of the text it takes.
    pub length: usize,
}

/// So "001" and "1" are the same id, and so are "B" and "b".
pub(super) fn plain_id(id: &str) -> String {
    let parts: Vec<&str> = id.split('.').map(|part| part.trim_start_matches('0')).collect();
    parts.join(".").to_lowercase()
}

impl Label {
    pub fn of(text: &str) -> Option<Self> {
        let bare = text.trim_start_matches(|c: char| !c.is_alphanumeric());
        let label = Self::numbered(bare).or_else(|| Self::lettered(bare))?;
        Some(Self { length: text.len() - bare.len() + label.length, ..label })
    }

    fn numbered(text: &str) -> Option<Self> {
        let is_numeral = |c: char| c.is_numeric() || CHINESE_NUMERALS.contains(c);
        let start = text.find(|c: char| is_numeral(c) || !(c.is_alphabetic() || c.is_whitespace() || is_in_word(c)))?;
        let (before, from_number) = text.split_at(start);
        let mut length = from_number.find(|c: char| !is_numeral(c) && c != '.').unwrap_or(from_number.len());
        length = from_number[..length].trim_end_matches('.').len();
        if let [b'a'..=b'z'] | [b'a'..=b'z', b':' | b'.' | b')' | b' ' | b'*', ..] = from_number.as_bytes()[length..] {
            length += 1;
        }
        let (id, rest) = from_number.split_at(length);
        let words: Vec<&str> =
            before.split(|c: char| c.is_whitespace() || "#-_".contains(c)).filter(|word| !word.is_empty()).collect();
        let goes_on = rest.starts_with(|c: char| c.is_ascii_alphanumeric());
        let is_date = rest.strip_prefix('-').is_some_and(|day| day.starts_with(|c: char| c.is_ascii_digit()));
        if !id.starts_with(is_numeral) || words.len() > MOST_WORDS || goes_on || is_date {
            return None;
        }
        let noun = words.last().map(|word| word.to_lowercase()).unwrap_or_default();
        let is_code = words.len() == 1 && !before.contains(char::is_whitespace) && !before.contains(char::is_lowercase);
        let is_firm = match id.starts_with(|c: char| CHINESE_NUMERALS.contains(c)) {
            _ if is_set_off(rest) || noun == CHINESE_ORDINAL => true,
            true => return None,
            false => is_code || (noun.is_empty() && id.contains('.')),
        };
        (is_firm || !noun.is_empty()).then(|| Self { noun, id: plain_id(id), is_firm, length: start + length })
    }

    /// As in "Stage B: Write" or "Part IV. Test".
    fn lettered(text: &str) -> Option<Self> {
        let length = text.find(|c: char| !c.is_alphabetic() && !c.is_whitespace()).unwrap_or(text.len());
        let words: Vec<&str> = text[..length].split_whitespace().take(MOST_WORDS + 2).collect();
        let [.., noun, id] = words[..] else { return None };
        let is_id =
            (id.len() == 1 && id.chars().all(|c| c.is_ascii_uppercase())) || id.chars().all(|c| "IVX".contains(c));
        let is_label = is_id && words.len() <= MOST_WORDS + 1 && is_set_off(&text[length..]);
        is_label.then(|| Self { noun: noun.to_lowercase(), id: plain_id(id), is_firm: true, length })
    }

    /// Whether a series may begin with it.
    pub fn is_first(&self) -> bool {
        self.id.split('.').all(|part| matches!(part, "" | "1"))
    }

    /// Whether it is "1" and the other is "1.2".
    pub fn is_parent_of(&self, other: &Self) -> bool {
        self.noun == other.noun && other.id.strip_prefix(&self.id).is_some_and(|rest| rest.starts_with('.'))
    }
}

/// Vowel signs and accents are no letters to Rust, and words in many scripts have them.
fn is_in_word(character: char) -> bool {
    "#-_".contains(character) || matches!(character, '\u{300}'..='\u{36f}' | '\u{900}'..='\u{e7f}')
}

fn is_set_off(rest: &str) -> bool {
    let rest = rest.trim_start_matches(|c: char| c.is_whitespace() || c == '*' || c == '_');
    rest.is_empty() || rest.starts_with([':', '.', ')', ']', '(', '-', '–', '—', '|', '：', '、', '．'])
}
