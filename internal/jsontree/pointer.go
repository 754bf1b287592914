package jsontree

import (
	"slices"
	"sort"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// Join returns the JSON pointer to a child of the value at pointer.
func Join(pointer, token string) string {
	return string(jsontext.Pointer(pointer).AppendToken(token))
}

// Split returns the steps of a JSON pointer.
func Split(pointer string) []string {
	return slices.Collect(jsontext.Pointer(pointer).Tokens())
}

// At follows keys and indexes down from v. If a step leads nowhere, it returns
// the last value that it reached, and false.
func (v Value) At(steps ...string) (Value, bool) {
	for _, step := range steps {
		next, ok := v.Get(step)
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(v.Items) {
			next, ok = v.Items[i], true
		}
		if !ok {
			return v, false
		}
		v = next
	}
	return v, true
}

// Locate returns the innermost value of a parsed tree that starts at or before
// pos, and the pointer to it. So whatever carries a Pos can be traced back to
// the input, however it has been moved since, at no cost until someone asks.
func (v Value) Locate(pos int) (Value, string) {
	pointer := ""
	for {
		if i := sort.Search(len(v.Items), func(i int) bool { return v.Items[i].Pos > pos }); i > 0 {
			v, pointer = v.Items[i-1], Join(pointer, strconv.Itoa(i-1))
		} else if i := sort.Search(len(v.Members), func(i int) bool { return v.Members[i].Value.Pos > pos }); i > 0 {
			v, pointer = v.Members[i-1].Value, Join(pointer, v.Members[i-1].Key)
		} else {
			return v, pointer
		}
	}
}
