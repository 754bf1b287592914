package userfile

import (
	"fmt"
	"strings"
	"testing"
)

func TestValues(t *testing.T) {
	for text, want := range map[string]string{
		"{\"a\": 1}\n\n{\"b\": \n{}":                                               `1:{"a":1} 3:{"b": 4:{}`,
		"{\r\n \"a\": [\r\n  \"}\\\"\",\r\n  2\r\n ]\r\n}\r\n{}":                   `1:{"a":["}\"",2]} 7:{}`,
		"{\n \"calls\": [\n  {\n   \"a\": 1\n  },\n  {\"b\": 2}\n ]\n}\n{\"c\":3}": `3:{"a":1} 6:{"b":2} 9:{"c":3}`,
		"[\n {\n  \"calls\": [\n 1\n]\n }\n]":                                      `2:{"calls":[1]}`,
		"{\n \"calls\": [\n  {}":                                                   `3:{} 1:error`,
		"{\n \"a\": 1":                                                             `1:error`,
		"{}\r{}":                                                                   `1:error`,
		"{\n{\"a\": 1}":                                                            `1:error 2:{"a":1}`,
	} {
		var got []string
		for value, err := range Values(strings.NewReader(text), "calls") {
			if err != nil {
				value.Text = []byte("error")
			}
			got = append(got, fmt.Sprintf("%d:%s", value.Line, strings.Join(strings.Fields(string(value.Text)), "")))
		}
		if got := strings.Join(got, " "); got != want {
			t.Errorf("%q\n got %s\nwant %s", text, got, want)
		}
	}
}
