"""Words that tell a prompt's labels from data and from prose. All are case-folded."""


def words(text: str) -> frozenset[str]:
    return frozenset(word.replace("_", " ") for word in text.split())


# Only its name tells "NYSE:IBM" from "ANSWER:YES".
EXCHANGES = words("""
    amex asx bse cboe cme comex euronext hkex hkg jse krx lse nasdaq nse nymex nyse nysearca otc
    otcmkts sgx sse szse tse tsx tsxv twse tyo xetra
""")

# Words with no vowel, such as SQL and HTML, need no entry.
ACRONYMS = (
    words("""
    ai api ascii ceo cli cpu cuda cve dna doi ecg eta eu faq gpu guid gui hipaa iban icd id ide
    ip isbn iso issn jpeg json kpi mime mmlu mri nasa nato ner ocr os qa rag rna roi saml seo
    sku sla sparql toml ui uk uri url us usa usd utc uuid ux vat xaml yaml
    adhd ajax ansi cagr capex ccpa cidr cogs copd cors covid ebit ebitda eeoc esg fda fema ferpa
    fifa finra gaap iata icao icu ieee ietf ifrs imei ipo irs isin mece naics nist noaa oecd opec
    opex osha owasp sars sbar sbom siem swot uefa unesco unicef usda uspto wacc wcag
""")
    | EXCHANGES
)

EMPHASIS = words("""
    alert always attention beware caution critical crucial danger disclaimer fixme important
    mandatory must never note notice remember reminder todo urgent warning
    please_note very_important extremely_important do_not
""")

# One of these makes a phrase a clause, as in "Here is an example:".
CLAUSE_WORDS = words("""
    am are is was were has have had will would shall should can could did does said says wrote
    i we you he she they it me him them thou thee thy here there this these those that
    here's there's it's that's let's i'm we're you're please following follows below only
""")
CLAUSE_OPENERS = words("""
    and as because but for if nor o oh or since so then when while yet
    say write begin_with conclude_with end_with finish_with reply_with respond_with start_with
""")
CLAUSE_CLOSERS = words("about as at by for from include includes like of on such to with")

LOG_LEVELS = words("""
    caused_by critical debug err error exception fail failed fatal info panic severe stderr stdout
    trace traceback usage verbose warn warning
""")
# These also open a sentence of emphasis.
SPOKEN_LEVELS = words("critical warning")

# Two of these together are the head of a mail, an HTTP message, a commit or a package.
HEADERS = words("""
    accept architecture authorization bcc cc connection cookie date depends etag from homepage host
    license maintainer merge package port received referer sender sent server subject to version
""")

# Properties of iCalendar (RFC 5545) that are not also words.
CALENDAR = words("dtend dtstamp dtstart exdate prodid rdate recurrence-id rrule tzid")

# Where data surrounds a label, these still belong to the prompt...
ASKING = words("question answer q")
# ...as do these beside a question...
OFFERING = words("options choices")
# ...and these where they come before the data.
INTRODUCING = words("""
    claim code context document input instruction instructions output passage problem query
    reference response review sentence statement task text user
""")
MAIL_NAMES = words("email e-mail mail message request")

# "Step 1:20 eggs" is a field, unlike "John 3:16" and "Monday 9:30".
NUMBERED = (
    ASKING | INTRODUCING | words("a action choice example fact observation option step thought")
)
