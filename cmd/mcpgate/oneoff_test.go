package main

import (
	"net/http"
	"os/exec"
	"regexp"
	"testing"
)

func TestOneCommandsFlagsDoNotChangeWhatTheConsoleShows(t *testing.T) {
	t.Chdir(t.TempDir())
	writeOwnConfig(t, "upstreams: {bank: {url: "+newBank(t).url+"}}")
	v := visitor{client: http.DefaultClient, origin: originOf(t, "console", "--port", "0", "--config", "own.yaml")}
	for _, args := range [][]string{{"call", "bank__pay", "{}"}, {"call", "bank__pay", "{}", "--profile", "exact"}, {"call", "bank__pay", "{}", "--model", "qwen3"}, {"status", "--profile", "exact"}} {
		if output, err := exec.Command("mcpgate", append(args, "--config", "own.yaml")...).CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", args, err, output)
		}
		upstream := regexp.MustCompile(`/upstreams/\w+`).FindString(v.get(t, "/"))
		wantMatch(t, v.get(t, upstream+"/bank__pay"), "200 …as callers see it under strict<…")
	}
}
