package userfile

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestEncodingsReadAlike(t *testing.T) {
	const want = "name: größe 🙂\nsize: 1\n"
	crlf := strings.ReplaceAll(want, "\n", "\r\n")
	utf16 := func(order unicode.Endianness) string {
		saved, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(crlf)
		if err != nil {
			t.Fatal(err)
		}
		return saved
	}
	for name, saved := range map[string]string{
		"plain":        want,
		"BOM and CRLF": "\ufeff" + crlf,
		"CR":           strings.ReplaceAll(want, "\n", "\r"),
		"UTF-16LE":     utf16(unicode.LittleEndian),
		"UTF-16BE":     utf16(unicode.BigEndian),
	} {
		if f, err := Read("f", strings.NewReader(saved)); err != nil || string(f.Text) != want {
			t.Errorf("%s: got %q, %v", name, f.Text, err)
		}
	}
}

func TestOtherEncodingsAreRefused(t *testing.T) {
	for _, mark := range []string{"", "\ufeff"} {
		_, err := Read("f", strings.NewReader(mark+"a: 1\nb: gr\xf6\xdfe\n"))
		wantError(t, err, "f:2: not UTF-8")
	}
	for _, unmarkedUTF16 := range []string{"{\x00}\x00", "\x00{\x00}"} {
		_, err := Read("f", strings.NewReader(unmarkedUTF16))
		wantError(t, err, "f:1: not UTF-8")
		for _, err = range Lines(strings.NewReader(unmarkedUTF16)) {
			wantError(t, err, "not UTF-8")
		}
	}
}

func TestJSONLosesOnlyCommentsAndCommas(t *testing.T) {
	f := File{Text: []byte(`{"z": 1.10, /* x */ "a": ["//", 9007199254740993,],} // end`)}
	got, err := f.JSON()
	if want := `{"z":1.10,"a":["//",9007199254740993]}`; err != nil || strings.Join(strings.Fields(string(got)), "") != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}

func TestSyntaxErrors(t *testing.T) {
	for _, tt := range []struct{ name, text, want string }{
		{"f.json", "", "f.json: empty"},
		{"f.json", "{\n\"a\": 1\n\"b\": 2}", "f.json:3: not valid JSON at column 1"},
		{"f.json", "{\n\"a\": \"C:\\secret\"}", `f.json:2: not valid JSON at column 6: the string has a line break or a bad escape`},
		{"f.json", `{"a": secret}`, "put text in double quotes"},
		{"f.json", strings.Repeat("[", 8<<20), "f.json:1: nested more than"},
		{"f.yaml", "a:\n\tb: 1", "f.yaml:2: not valid YAML"},
		{"f.yaml", "a: 1\nb: [-y, @scope/server]", "quote a value that starts with @"},
		{"f.yaml", "a: 1\nb: [${X}]", `quote a value such as "${NAME}"`},
		{"f.yaml", `a: "C:\Users"`, "single quotes"},
		{"f.yaml", "a:\u00a01\nb: 2", "line 1 has a no-break space"},
		{"f.yaml", "a: 1\n---\nb: 2", "f.yaml:2: a second YAML document"},
	} {
		_, err := File{Name: tt.name, Text: []byte(tt.text)}.Tree()
		wantError(t, err, tt.want)
	}
}

func TestEnv(t *testing.T) {
	got, err := File{Text: []byte(`
# a comment
plain=a b # why
export PASSWORD = pa$WORD#1
COLOUR=#fff
EMPTY=
BLANK= # nothing
DOUBLE="a \"b\"\nc # d" # why
SINGLE= 'C:\new
line'
`)}.Env()
	want := map[string]string{
		"plain": "a b", "PASSWORD": "pa$WORD#1", "COLOUR": "#fff", "EMPTY": "", "BLANK": "",
		"DOUBLE": "a \"b\"\nc # d", "SINGLE": "C:\\new\nline",
	}
	if err != nil || !maps.Equal(got, want) {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}

	_, err = File{Name: ".env", Text: []byte("A=1\n\nsecret\n")}.Env()
	wantError(t, err, ".env:3: expected NAME=value")
	_, err = File{Name: ".env", Text: []byte("A=1\nB=\"secret\n")}.Env()
	wantError(t, err, ".env:2: the value of B must end with the quote")
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
		t.Errorf("got %v; want %q, and no secret", err, want)
	}
}

func TestLinesGoOnAfterAnOverlongOne(t *testing.T) {
	var got []string
	for line, err := range Lines(strings.NewReader("\ufeffa\r\n\r\n" + strings.Repeat("x", maxSize+1) + "\nb")) {
		if err != nil {
			line = []byte(err.Error())
		}
		got = append(got, string(line))
	}
	if want := []string{"a", "", "longer than 64 MiB", "b"}; !slices.Equal(got, want) {
		t.Errorf("got %.40q, want %q", got, want)
	}
}

func TestLinesMayHaveCommentsAndTrailingCommas(t *testing.T) {
	var got []string
	for line := range Lines(strings.NewReader("// calls\n{\"a\":\"//\",}, // why\n/* x */ [1]\n{oops,}")) {
		got = append(got, string(line))
	}
	if text := strings.Join(got, "|"); text != `|{"a":"//" }|[1]|{oops,}` {
		t.Errorf("got %s", text)
	}
}
