package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestEveryRelativeLinkResolves(t *testing.T) {
	codeSpan, link := regexp.MustCompile("`[^`\n]*`"), regexp.MustCompile(`\]\(([^)\s:]+)\)`) // A URL has a colon.
	found := 0
	for _, page := range repositoryFiles(t) {
		if filepath.Ext(page) != ".md" {
			continue
		}
		for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(proseOf(t, page), ""), -1) {
			found++
			target := page
			path, anchor, _ := strings.Cut(match[1], "#")
			if path != "" {
				target = filepath.Join(filepath.Dir(page), path)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s, which does not exist", page, match[1])
			} else if anchor != "" && !anchorsOf(proseOf(t, target))[anchor] {
				t.Errorf("%s links to %s, but that page has no such heading", page, match[1])
			}
		}
	}
	if found == 0 {
		t.Fatal("found no links")
	}
}

// proseOf returns a Markdown file without its blocks of code.
func proseOf(t *testing.T, path string) string {
	return regexp.MustCompile("(?ms)^ *```.*?^ *```").ReplaceAllString(readFile(t, path), "")
}

// anchorsOf returns the anchors that GitHub makes of a page's headings.
func anchorsOf(prose string) map[string]bool {
	dropped := regexp.MustCompile(`\]\([^)]*\)|[^\pL\pN _-]`) // the target of a link, and punctuation
	anchors := map[string]bool{}
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(prose, -1) {
		base := strings.ReplaceAll(dropped.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-")
		anchor := base
		for n := 1; anchors[anchor]; n++ {
			anchor = fmt.Sprintf("%s-%d", base, n)
		}
		anchors[anchor] = true
	}
	return anchors
}
