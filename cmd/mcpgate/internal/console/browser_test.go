//go:build !race

package console

import (
	"bytes"
	"cmp"
	"context"
	"flag"
	"image/png"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// The picture in docs/console.png is one of the screenshots that this keeps:
//
//	go test ./cmd/mcpgate/internal/console -run Chromium -screenshots /an/existing/folder
var screenshots = flag.String("screenshots", "", "keep the pages' screenshots in this `folder`")

// TestInChromium reads each page back from a real browser's DOM, listens for
// what its security policy blocks, and checks in a screenshot that the style took.
func TestInChromium(t *testing.T) {
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		stop := t.Skipf
		if os.Getenv("CI") == "true" {
			stop = t.Fatalf
		}
		stop("needs chromium on PATH: %v", err)
	}
	server, pages := sample(t)
	folder := cmp.Or(*screenshots, t.TempDir())
	for name, page := range pages {
		t.Run(name, func(t *testing.T) {
			picture := filepath.Join(folder, name+".png")
			// Not t.TempDir, which fails the test if a straggling child still writes there.
			profile, err := os.MkdirTemp("", "chromium") //nolint:usetesting // See above.
			check(t, err)
			defer os.RemoveAll(profile)
			args := []string{
				"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
				"--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
				"--user-data-dir=" + profile, "--enable-logging=stderr", "--hide-scrollbars", "--window-size=1240,965",
				"--dump-dom", "--screenshot=" + picture, server.URL + page.path,
			}
			if os.Geteuid() == 0 {
				args = append(args, "--no-sandbox") // It does not start as root otherwise.
			}
			ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
			defer cancel()
			var dom, log strings.Builder
			browser := exec.CommandContext(ctx, chromium, args...)
			browser.Stdout, browser.Stderr, browser.WaitDelay = &dom, &log, time.Minute
			if err := browser.Run(); err != nil {
				t.Fatalf("%v\n%s", err, &log)
			}
			// A serialised attribute may hold "<" as it is, but an element's own are quoted.
			if strings.Contains(dom.String(), `id="injected"`) {
				t.Error("text became an element")
			}
			page.check(t, strings.ReplaceAll(dom.String(), "<b id=injected>", ""))
			if strings.Contains(log.String(), ":CONSOLE") {
				t.Errorf("the page's console has messages:\n%s", &log)
			}

			data, err := os.ReadFile(picture)
			check(t, err)
			shot, err := png.Decode(bytes.NewReader(data))
			check(t, err)
			if bar, body := shot.At(4, 4), shot.At(4, 100); bar == body {
				t.Errorf("the bar and the page are both %v, so the style sheet was not applied", bar)
			}
		})
	}
}
