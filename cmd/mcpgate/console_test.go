package main

import (
	"bufio"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// originOf runs mcpgate in the working folder until the test ends, and returns where it serves.
func originOf(t *testing.T, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "mcpgate", args...)
	output, err := cmd.StdoutPipe()
	cmd.Stderr = cmd.Stdout
	if err = errors.Join(err, os.WriteFile("mcpgate.yaml", []byte("listen: 127.0.0.1:0\nstate_dir: state"), 0o600), cmd.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // The context has killed it.
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if origin := regexp.MustCompile(`https?://127\.0\.0\.1:\d+`).FindString(lines.Text()); origin != "" {
			return origin
		}
	}
	t.Fatalf("%s ended without serving", args)
	return ""
}

func TestBothConsolesNeedAnOperator(t *testing.T) {
	t.Chdir(t.TempDir())
	served, alone := originOf(t, "serve"), originOf(t, "console", "--port", "0")
	want := func(status int, password string) {
		t.Helper()
		for _, page := range []string{served + "/", served + "/calls", served + "/metrics", alone + "/", alone + "/calls", alone + "/rates"} {
			request, _ := http.NewRequest(http.MethodGet, page, nil)
			if password != "" {
				request.SetBasicAuth("", password)
			}
			response, err := http.DefaultClient.Do(request)
			if err != nil {
				t.Fatal(err)
			}
			response.Body.Close()
			asks := strings.HasPrefix(response.Header.Get("WWW-Authenticate"), "Basic ")
			if response.StatusCode != status || asks != (status == http.StatusUnauthorized) {
				t.Errorf("%s: got %s, want %d; asks for a password: %v", page, response.Status, status, asks)
			}
		}
	}
	create := func(args ...string) string {
		token, err := exec.Command("mcpgate", append([]string{"token", "create"}, args...)...).Output()
		if err != nil {
			t.Fatal(err)
		}
		return strings.TrimSpace(string(token))
	}
	want(http.StatusOK, "")
	want(http.StatusUnauthorized, create("caller"))
	want(http.StatusUnauthorized, "")
	want(http.StatusOK, create("admin", "--operator"))
}
