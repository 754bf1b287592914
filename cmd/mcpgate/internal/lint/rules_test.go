package lint

import (
	"os"
	"regexp"
	"testing"
)

func TestEveryDocumentedWarningHasItsOwnFix(t *testing.T) {
	for page, row := range map[string]string{"rules.md": "(?m)^\\| `([a-z-]+)` \\| warning", "warnings.md": "(?m)^\\| `([a-z-]+)` \\|"} {
		text, err := os.ReadFile("../../../../docs/reference/" + page)
		rows := regexp.MustCompile(row).FindAllSubmatch(text, -1)
		if len(rows) == 0 {
			t.Fatalf("found no rules in %s: %v", page, err)
		}
		for _, row := range rows {
			if rules[string(row[1])].fix == "" {
				t.Errorf("%s has %s, for which there is no fix", page, row[1])
			}
		}
	}
}
