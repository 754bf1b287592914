package upstreams

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// The page takes these defaults from help tags in cmd/mcpgate/internal/config, which cannot see them.
func TestReferenceStatesTheDefaults(t *testing.T) {
	page, err := os.ReadFile("../docs/reference/settings.md")
	if err != nil {
		t.Fatal(err)
	}
	c := Config{}.withDefaults()
	for _, row := range []string{
		fmt.Sprintf("[`timeout`](faults.md) (`%gm`)", c.Timeout.Minutes()),
		fmt.Sprintf("`max_timeout` (%gh,", c.MaxTimeout.Hours()),
		fmt.Sprintf("`max_concurrent` (`%d`)", c.MaxConcurrent),
		fmt.Sprintf("`max_queue` (`%d`)", c.MaxQueue),
		fmt.Sprintf("`max_result_size` (`%dMiB`)", c.MaxResultBytes>>20),
	} {
		if !strings.Contains(string(page), row) {
			t.Errorf("docs/reference/settings.md lacks %q; correct the key's help tag, and generate the page again", row)
		}
	}
}
