package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxLinks is how many symbolic links Linux follows in one path.
const maxLinks = 40

// A resolved path has no symbolic links left in it. Its end need not exist.
type resolved struct {
	path  string
	links []string // where each link that was followed lies
}

// resolve differs from [filepath.EvalSymlinks] in that it tells of the links, since
// whoever can replace one of them decides what the path means.
func resolve(path string) resolved {
	if !filepath.IsAbs(path) {
		here, _ := os.Getwd()
		path = here + "/" + path
	}
	r := resolved{path: "/"}
	for rest := strings.Split(path, "/"); len(rest) > 0; {
		next := filepath.Join(r.path, rest[0])
		rest = rest[1:]
		target, err := os.Readlink(next)
		if err != nil || len(r.links) == maxLinks {
			r.path = next
			continue
		}
		r.links, rest = append(r.links, next), append(strings.Split(target, "/"), rest...)
		if filepath.IsAbs(target) {
			r.path = "/"
		}
	}
	return r
}

// realPaths resolves each path that is not empty.
func realPaths(paths []string) (all []string) {
	for _, path := range paths {
		if path != "" {
			all = append(all, resolve(path).path)
		}
	}
	return all
}

// dependsOn reports whether folder holds the file, or a link on the way to it.
func (r resolved) dependsOn(folder string) bool {
	return within(r.path, folder) || r.linkWithin([]string{folder}) != ""
}

// linkWithin returns a link on the way to the file that lies in one of folders, or "".
func (r resolved) linkWithin(folders []string) string {
	for _, link := range r.links {
		if slices.ContainsFunc(folders, func(folder string) bool { return within(filepath.Dir(link), folder) }) {
			return link
		}
	}
	return ""
}

// within reports whether path is folder or lies below it. Like Landlock it compares
// files and not names, so a folder that is mounted twice is one folder.
func within(path, folder string) bool {
	want, err := os.Stat(folder)
	if err != nil {
		return false
	}
	for below := ""; path != below; below, path = path, filepath.Dir(path) {
		if info, err := os.Stat(path); err == nil && os.SameFile(info, want) {
			return true
		}
	}
	return false
}

// without returns paths that together cover all of path but what is excepted.
func without(path string, excepted []string) (parts []string) {
	if slices.Contains(excepted, path) {
		return nil
	}
	if !slices.ContainsFunc(excepted, func(e string) bool { return strings.HasPrefix(e, path+"/") }) {
		return []string{path}
	}
	entries, _ := os.ReadDir(path) // What cannot be listed is not allowed.
	for _, entry := range entries {
		if entry.Type()&fs.ModeSymlink == 0 {
			parts = append(parts, without(filepath.Join(path, entry.Name()), excepted)...)
		}
	}
	return parts
}
