package process

import (
	"strings"
	"testing"
)

func TestBatchCommandLine(t *testing.T) {
	for arg, want := range map[string]string{
		"@scope/server": `@scope/server`, "": `""`, `C:\My Notes\`: `"C:\My Notes\\"`, "/?a=1&b=2": `"/?a=1&b=2"`,
		"server@^1.2": `"server@^1.2"`, `{"a":"\""}`: `"{""a"":""\\""""}"`, "%PATH%": `"%%cd:~,%PATH%%cd:~,%"`,
	} {
		got, err := batchCommandLine(`C:\Program Files\npx.cmd`, []string{"-y", arg})
		if want = `cmd.exe /e:on /v:off /d /s /c ""C:\Program Files\npx.cmd" -y ` + want + `"`; got != want || err != nil {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
	if _, err := batchCommandLine("npx.cmd", []string{"a\nb"}); err == nil || !strings.Contains(err.Error(), "argument 1 has a line break") {
		t.Errorf("got %v", err)
	}
}
