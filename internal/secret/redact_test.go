package secret

import (
	"encoding/base64"
	"strings"
	"testing"
)

const pem = "-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASC\nBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj\n-----END PRIVATE KEY-----\n"

func TestEachFormOfASecretIsMasked(t *testing.T) {
	const awkward = "pä\"<s/='\n😀"
	// A "*" in want stands for the mask.
	for name, c := range map[string]struct{ secret, text, want string }{
		"whole":                  {"hunter22", "bad hunter22!", "bad *!"},
		"in capitals":            {"hunter22", "HUNTER22", "*"},
		"trimmed":                {" hunter22\n", "'hunter22'", "'*'"},
		"short, as a word":       {"ab1", "ab1 is not cab1e", "* is not cab1e"},
		"JSON":                   {awkward, `"pä\"<s/='\n😀"`, `"*"`},
		"JSON in JSON":           {awkward, `pä\\\"<s/='\\n😀`, "*"},
		"JSON in ASCII":          {awkward, `p\u00e4\"<s/='\n\ud83d\ude00`, "*"},
		"JSON for a page":        {awkward, `pä\"\u003cs/='\n😀`, "*"},
		"JSON from Java":         {awkward, `pä\"\u003cs/\u003d\u0027\n😀`, "*"},
		"JSON with slashes":      {awkward, `pä\"<s\/='\n😀`, "*"},
		"XML":                    {"a<b&c>def", "a&lt;b&amp;c&gt;def", "*"},
		"in a URL":               {"a b&c/def", "?p=a+b%26c%2Fdef", "?p=*"},
		"Base64":                 {"hunter22", base64.StdEncoding.EncodeToString([]byte("hunter22")), "*"},
		"one member of JSON":     {`{"user": "me", "password": "hunter22"}`, "me: hunter22", "me: *"},
		"its start":              {pem, "bad '" + pem[:50] + "...'", "bad '-----BEGIN P*...'"},
		"one long line":          {pem, "(BKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj)", "(*)"},
		"its lines joined":       {pem, "G9w0BAQEFAASCBKcwggSjAg", "*"},
		"escaped, then cut":      {pem, `BAQEFAASC\nBKcwggSj…`, "*…"},
		"inside longer Base64":   {pem, base64.StdEncoding.EncodeToString([]byte("#" + pem))[48:80], "*"},
		"one short line":         {"first-line\nsecond-line", "near second-line", "near *"},
		"one item of a list":     {"hunter22, hunter33", "[hunter33]", "[*]"},
		"a placeholder":          {"hunter22", "a " + placeholder("0123456789abcdef"), "a *"},
		"part of a public name":  {"orders", "orders in shop-orders-db", "* in shop-orders-db"},
		"the host of a database": {"postgres://me:pw@db.cluster.example.com/shop", "db.cluster.example.com", "db.cluster.example.com"},
		"part of the mask":       {"sensitive", "sensitive", "*"},
	} {
		redactor := newRedactor([]string{c.secret}, Public{Names: []string{"shop-orders-db"}})
		want := strings.ReplaceAll(c.want, "*", "(sensitive)")
		if got := redactor.Message(c.text); got != want || redactor.Message(got) != got {
			t.Errorf("%s: %q becomes %q, and then %q", name, c.text, got, redactor.Message(got))
		}
	}
}

func TestNoEchoIsMatchedNarrowlyInValuesAndWidelyInMessages(t *testing.T) {
	noEcho := NewNoEcho([]string{"", "abc", "Orders", "line \"one\"\nline-two", "a-value-that-is-longer-than-a-fragment"})
	for _, c := range []struct{ text, value, message string }{
		{"", "", ""},
		{"abc", "*", "*"},
		{"abc def", "abc def", "abc def"},
		{"Orders at orders.example.com", "* at orders.example.com", "* at orders.example.com"},
		{`{"a":"line \"one\"\nline-two"}`, `{"a":"*"}`, `{"a":"*"}`},
		{"near line-two", "near line-two", "near *"},
		{"a-value-that-is-longer...", "a-value-that-is-longer...", "*..."},
	} {
		unmask := strings.NewReplacer("(sensitive)", "*").Replace
		if value, message := unmask(noEcho.Text(c.text)), unmask(noEcho.Message(c.text)); value != c.value || message != c.message {
			t.Errorf("%q becomes %q as a value, and %q as a message", c.text, value, message)
		}
	}
}
