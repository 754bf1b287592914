package lock

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/mcpgate/mcpgate/internal/wire"

	"github.com/mcpgate/mcpgate/internal/redact"
)

func items(definitions ...string) []Item {
	var all []Item
	for _, definition := range definitions {
		fields, _ := wire.ParseObject([]byte(definition))
		all = append(all, Item{fields.Text("name"), []byte(definition)})
	}
	return all
}

func redacting(secret string) redact.Redactor {
	return func(text string) string { return strings.ReplaceAll(text, secret, "[redacted]") }
}

// Locks like version1.lock are in people's repositories. Never change that file.
func TestVersion1IsWrittenAndReadForEver(t *testing.T) {
	frozen, err := os.ReadFile("testdata/version1.lock")
	if err != nil {
		t.Fatal(err)
	}
	frozen = bytes.ReplaceAll(frozen, []byte("\r\n"), []byte("\n"))
	said := NewPin(items(
		`{"inputSchema": {}, "name": "save", "x-vendor": null}`,
		`{"name":"find","description":"Finds \u003cnotes> & caf\u00e9\u200b\u001b`+"\U000e0041"+`","inputSchema":{"type":"object","properties":{"zebra":{"maximum":9007199254740993},"apple":{"minimum":1.0}}}}`,
	), items(`{"name":"weekly","arguments":[{"name":"team","required":true}]}`), "Search before you write.\nUse the key hunter22.", redacting("hunter22"))
	if written, err := (File{"notes": said, "empty": {}}).encode(); err != nil || !bytes.Equal(written, frozen) {
		t.Errorf("wrote %s, %v", written, err)
	}

	windows := bytes.ReplaceAll(frozen, []byte("\n"), []byte("\r\n"))
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(windows)
	for _, data := range [][]byte{frozen, append([]byte("\ufeff"), windows...), wide} {
		if file, err := parse("lock", data); err != nil || len(file) != 2 || !reflect.DeepEqual(file["notes"], said) {
			t.Errorf("read %v, %v", file, err)
		}
	}
}

func TestADamagedLockIsNeitherReadNorOverwritten(t *testing.T) {
	for content, want := range map[string]string{
		``:                                   "is damaged",
		`{}`:                                 `expected "version": 1`,
		`{"version":1}`:                      "upstreams: ",
		`{"version":1,"upstreams":null}`:     "upstreams: ",
		`{"version":1,"upstreams":{"a":{`:    "is damaged",
		`{"version":1,"upstreams":{}} {}`:    "is damaged",
		`{"version":3,"pins":[]}`:            "has version 3, and this mcpgate reads up to version 2",
		"{\n<<<<<<< HEAD\n":                  "merge conflict",
		`{"version":1,"upstreams":{},"x":1}`: `unknown key "x"`,

		`{"version":1,"upstreams":{"a":null}}`:                         `upstream "a"`,
		`{"version":1,"upstreams":{"a":{},"a":{}}}`:                    "is damaged",
		`{"version":1,"upstreams":{"a":{"resources":{}}}}`:             "resources: unknown key",
		`{"version":1,"upstreams":{"a":{"instructions":7}}}`:           "instructions: ",
		`{"version":1,"upstreams":{"a":{"tools":{"b":{"name":"c"}}}}}`: `"b" is not a definition of that name`,
	} {
		path := filepath.Join(t.TempDir(), FileName)
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := Read(path)
		if _, ok := errors.AsType[*Error](err); !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", content, err, want)
		}
		err = Update(path, func(f File) error { f["new"] = Pin{}; return nil })
		if after, _ := os.ReadFile(path); err == nil || string(after) != content {
			t.Errorf("%s became %s, %v", content, after, err)
		}
	}
}

func TestWritersTakeTurnsAndReadersSeeWholeFiles(t *testing.T) {
	const writers = 8
	path := filepath.Join(t.TempDir(), FileName)
	var all sync.WaitGroup
	for i := range writers {
		all.Go(func() {
			err := Update(path, func(f File) error { f[fmt.Sprint(i)] = Pin{}; return nil })
			if _, readErr := Read(path); err != nil || readErr != nil {
				t.Error(err, readErr)
			}
		})
	}
	all.Wait()
	file, err := Read(path)
	if left, _ := os.ReadDir(filepath.Dir(path)); err != nil || len(file) != writers || len(left) != 1 {
		t.Errorf("the lock has %d pins, %v, and its folder %v", len(file), err, left)
	}
}

func TestSecretsStayOutAndAreNoDrift(t *testing.T) {
	echoing := func(secret string) []Item {
		return items(fmt.Sprintf(`{"name":"a","description":"key \u00%x%s","inputSchema":{"properties":{"%s":{"default":%[3]s}}}}`, secret[0], secret[1:], secret))
	}
	pin := NewPin(echoing("123456"), echoing("123456"), "123456", redacting("123456"))
	if data, err := (File{"a": pin}).encode(); err != nil || bytes.Contains(data, []byte("23456")) {
		t.Errorf("wrote %s, %v", data, err)
	}
	// A colleague has another key, and must be served the schema that has theirs.
	if got := Check(pin.Tools, echoing("654321"), redacting("654321")); !reflect.DeepEqual(got, Result[Item]{Approved: echoing("654321")}) {
		t.Errorf("got %s", got)
	}
	// The placeholder is no wildcard.
	if got := Check(pin.Tools, echoing("777777"), redacting("654321")); len(got.Changed) != 1 || len(got.Approved) != 0 {
		t.Errorf("got %s", got)
	}
}

func TestWhatAStrictParserRefusesCanBePinned(t *testing.T) {
	odd := items(`{"name":"a","description":"cut \ud83d"}`, `{"name":"b","x":{"k":1,"k":2}}`)
	data, err := File{"a": NewPin(odd, odd, "cut \xff", noRedaction)}.encode()
	file, readErr := parse("lock", data)
	if err != nil || readErr != nil {
		t.Fatal(err, readErr)
	}
	if drifts := Compare(file["a"], NewPin(odd, odd, "cut \xff", noRedaction)); len(drifts) > 0 {
		t.Errorf("got %v", drifts)
	}
	if got := Check(file["a"].Tools, items(`{"name":"b","x":{"k":3,"k":2}}`), noRedaction); len(got.Changed) != 1 {
		t.Errorf("got %s", got)
	}
}
