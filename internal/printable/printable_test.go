package printable

import (
	"encoding/json"
	"testing"
)

func TestEscapes(t *testing.T) {
	for _, tt := range []struct{ in, text, line string }{
		{"größe 大小 🙂", "größe 大小 🙂", "größe 大小 🙂"},
		{"a\nb\tc", "a\nb\tc", `a\nb\tc`},
		{"\x1b[2J\r\u009b", `\u001b[2J\u000d\u009b`, `\u001b[2J\u000d\u009b`},
		{"a\u202eb\u200b\u3164", `a\u202eb\u200b\u3164`, `a\u202eb\u200b\u3164`},
		{"\x9b", "\ufffd", "\ufffd"},
	} {
		if got := Text(tt.in); got != tt.text {
			t.Errorf("Text(%q) = %q, want %q", tt.in, got, tt.text)
		}
		if got := Line(tt.in); got != tt.line {
			t.Errorf("Line(%q) = %q, want %q", tt.in, got, tt.line)
		}
	}
}

func TestJSONKeepsItsValue(t *testing.T) {
	const want = "tag \U000e0041, override \u202e"
	var got string
	if err := json.Unmarshal([]byte(Text(`"`+want+`"`)), &got); err != nil || got != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}
