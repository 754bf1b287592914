package capability

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func kinds(name, description string, schema []byte) (all []Kind) {
	for _, guess := range Infer(name, description, schema) {
		all = append(all, guess.Kind)
	}
	return all
}

func TestInfer(t *testing.T) {
	for _, c := range []struct {
		name, description, properties string
		want                          []Kind
	}{
		{"runShellCommand", "", `"line":{}`, []Kind{RunCode}},
		{"page_poke", "", `"function":{"description":"JavaScript for the page"}`, []Kind{RunCode}},
		{"redeem", "", `"code":{"description":"The voucher"}`, nil},
		{"get-env", "", ``, []Kind{ReadSecrets}},
		{"debug", "Prints all environment variables.", ``, []Kind{ReadSecrets}},
		{"list_secret_scanning_alerts", "", ``, nil},
		{"write_file", "", `"path":{}`, []Kind{WriteFiles}},
		{"read_file", "", `"path":{}`, []Kind{ReadFiles}},
		{"get_file", "", `"path":{},"repo":{}`, nil},
		{"api_get", "Reads a record.", `"path":{}`, nil},
		{"page_outline", "", `"filename":{"description":"Save the outline to this file."}`, []Kind{WriteFiles}},
		{"upload", "", `"options":{"properties":{"localPath":{}}}`, []Kind{ReadFiles}},
		{"fetch", "", `"url":{}`, []Kind{ReachURLs}},
		{"fetch", "", `"url":{"enum":["https://a.example"]}`, nil},
		{"add_bookmark", "", `"url":{}`, nil},
		{"VM_deleteDiskV2", "", ``, []Kind{Delete}},
		{"labels", "", `"action":{"enum":["list","delete"]}`, []Kind{Delete}},
		{"get_delete_job", "", ``, nil},
		{"drag_and_drop", "", ``, nil},
		{"chat_post_message", "", ``, []Kind{SendMessages}},
		{"create_mail_draft", "", ``, nil},
		{"sum", "Adds. Never run shell commands for this.", `"a":{}`, nil},
	} {
		if got := kinds(c.name, c.description, []byte(`{"properties":{`+c.properties+`}}`)); !slices.Equal(got, c.want) {
			t.Errorf("%s {%s}: got %v, want %v", c.name, c.properties, got, c.want)
		}
	}
}

var (
	labels = flag.String("labels", "", `a file of [{"server", "tool", "can": [kinds]}]`)
	corpus = flag.String("corpus", "../../../../../shared/corpus/servers", "a folder with a SERVER.json of tools for each")
)

// TestAgainstLabels counts the figures in docs/reference/warnings.md. Its 187 tools
// were drawn at random, up to five from each server, leaving out the 189 that the
// rules were written from. They were model-labelled before the guesses were seen,
// from names, argument names and the start of descriptions. The one tool that runs
// code was found, beside four wrong guesses of that kind.
func TestAgainstLabels(t *testing.T) {
	if *labels == "" {
		t.Skip("there are no -labels")
	}
	load := func(path string, into any) {
		if data, err := os.ReadFile(path); err != nil || json.Unmarshal(data, into) != nil {
			t.Fatalf("cannot read %s: %v", path, err)
		}
	}
	var sample []struct {
		Server, Tool string
		Can          []Kind
	}
	load(*labels, &sample)
	counts := map[[2]bool]int{}
	for _, labelled := range sample {
		var server struct {
			Tools []struct {
				Name, Description string
				InputSchema       json.RawMessage
			}
		}
		load(filepath.Join(*corpus, labelled.Server+".json"), &server)
		for _, tool := range server.Tools {
			if tool.Name != labelled.Tool {
				continue
			}
			got := kinds(tool.Name, tool.Description, tool.InputSchema)
			for _, kind := range Kinds() {
				flagged, has := slices.Contains(got, kind), slices.Contains(labelled.Can, kind)
				counts[[2]bool{flagged, has}]++
				if flagged != has {
					t.Logf("%s %s %s: flagged is %t", labelled.Server, tool.Name, kind, flagged)
				}
			}
		}
	}
	right, wrong, missed := counts[[2]bool{true, true}], counts[[2]bool{true, false}], counts[[2]bool{false, true}]
	t.Logf("%d tools: %d flags are right, %d are wrong, and %d are missing", len(sample), right, wrong, missed)
	if right <= wrong || right <= missed {
		t.Error("precision or recall is no better than half")
	}
}
