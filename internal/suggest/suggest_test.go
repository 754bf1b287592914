package suggest

import "testing"

func TestClosest(t *testing.T) {
	candidates := []string{"path", "paths", "dryRun", "oldText", "id", "upstreams"}
	for name, want := range map[string]string{
		"dry_run":       "dryRun",
		"DRY-RUN":       "dryRun",
		"oldText2":      "oldText",
		"Paths":         "paths",
		"pth":           "path",
		"ptah":          "path",
		"upstraems":     "upstreams",
		"ID":            "id",
		"x":             "",
		"requireUnique": "",
	} {
		if got, ok := Closest(name, candidates); got != want || ok != (want != "") {
			t.Errorf("Closest(%q) = %q, %v; want %q", name, got, ok, want)
		}
	}
}

func TestFoldMatchesWhatCaseBlindDecodersMatch(t *testing.T) {
	if got := Fold("\u017fe-cret_\u212aey"); got != "secretkey" {
		t.Errorf("Fold = %q", got)
	}
}
