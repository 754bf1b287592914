package toollist

import (
	"fmt"
	"strings"
	"testing"
)

func TestFindSuggests(t *testing.T) {
	list := List{{Name: "edit_file"}, {Name: "repository__open"}}
	for given, want := range map[string]string{"files__edit_file": "edit_file", "repository__opn": "repository__open"} {
		if _, err := list.Find(given); !strings.Contains(fmt.Sprint(err), fmt.Sprintf("did you mean %q", want)) {
			t.Errorf("%s gave %v", given, err)
		}
	}
}
