package lock

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"testing"
)

func TestOnlyARecordedServerMakesVersion2(t *testing.T) {
	frozen, err := os.ReadFile("testdata/version1.lock")
	path := filepath.Join(t.TempDir(), FileName)
	if err != nil || os.WriteFile(path, frozen, 0o600) != nil {
		t.Fatal(err)
	}
	want, _ := Read(path)
	update := func(version string, change func(File)) {
		t.Helper()
		change(want)
		if err := Update(path, func(f File) error { change(f); return nil }); err != nil {
			t.Fatal(err)
		}
		text, _ := os.ReadFile(path)
		if got, err := Read(path); err != nil || !reflect.DeepEqual(got, want) || !bytes.Contains(text, []byte(`"version": `+version+",")) {
			t.Fatalf("wrote %s, and read %v, %v", text, got, err)
		}
	}
	update("1", func(f File) { delete(f, "empty") })
	before := want["notes"]
	update("2", func(f File) {
		pin := f["notes"]
		pin.Server = NewServer("notes of hunter22", "0.0.30", redacting("hunter22"))
		f["notes"] = pin
	})
	if got := want["notes"].Redacted(noRedaction).Server.String(); got != "notes of [redacted] 0.0.30" {
		t.Errorf("the server is %q", got)
	}
	if drift := Compare(before, want["notes"]); len(drift) > 0 {
		t.Errorf("a server's version counts as drift: %v", drift)
	}
}

func TestAMalformedServerIsRefused(t *testing.T) {
	for _, text := range []string{
		`{"version":1,"upstreams":{"a":{"server":{"name":"a"}}}}`,
		`{"version":2,"upstreams":{"a":{"server":{"sha256":"00"}}}}`,
		`{"version":2,"upstreams":{"a":{"server":"a"}}}`,
	} {
		if _, err := parse("lock", []byte(text)); err == nil {
			t.Errorf("read %s", text)
		}
	}
}
