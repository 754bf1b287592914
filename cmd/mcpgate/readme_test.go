package main

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

func TestReadmeShowsTheDemo(t *testing.T) {
	output, err := exec.Command("mcpgate", "demo").Output()
	if err != nil {
		t.Fatal(err)
	}
	shown := regexp.MustCompile("(?s)```text\n(.*?)```").FindStringSubmatch(readFile(t, repository+"/README.md"))[1]
	id := regexp.MustCompile(`rejection [0-9a-f]+`)
	if !strings.Contains(id.ReplaceAllString(string(output), "rejection ID"), id.ReplaceAllString(shown, "rejection ID")) {
		t.Errorf("the README shows\n%s\nbut the demo prints\n%s", shown, output)
	}
}
