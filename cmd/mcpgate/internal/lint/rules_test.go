package lint

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestEveryDocumentedWarningHasItsOwnFix(t *testing.T) {
	for _, page := range []string{"rules.md", "warnings.md"} {
		text, err := os.ReadFile("../../../../docs/reference/" + page)
		warnings, _, _ := strings.Cut(string(text), "\n## Notices\n")
		rows := regexp.MustCompile("(?m)^- `([a-z-]+)`:").FindAllStringSubmatch(warnings, -1)
		if len(rows) == 0 {
			t.Fatalf("found no rules in %s: %v", page, err)
		}
		for _, row := range rows {
			if rules[row[1]].fix == "" {
				t.Errorf("%s has %s, for which there is no fix", page, row[1])
			}
		}
	}
}
