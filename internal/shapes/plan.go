package shapes

import (
	"context"
	"slices"
)

// A Plan holds the steps that a request needs. Making it reads files, but writes none.
type Plan struct {
	// Steps are to be made in this order. There are none for a view.
	Steps []Step
	// Implied are writes that are never sent, but must be allowed as well:
	// moving or deleting a file changes what its paths hold, as writing does.
	Implied []Call

	reader *reader
	shown  string // the answer to a view
}

// A Step is one call that changes something.
type Step struct {
	Call
	action, to string
	// expect, if set, is what its path must be seen to hold just before the step.
	expect *fileState
}

// What a step does. These values appear in a result's _meta, so they must not change.
const (
	creates     = "create"
	updates     = "update"
	moves       = "move"
	deletes     = "delete"
	makesFolder = "make_folder"
)

// A planner keeps the files as they will be once the steps so far are made.
type planner struct {
	*reader
	plan    *Plan
	files   map[string]*plannedFile
	folders map[string]bool // those that will be there
	touched []*plannedFile
}

type plannedFile struct {
	path        string
	before, now fileState
	write       int // the step, counted from 1, that a further write can be folded into
}

// Plan reads the files of a request and works out its steps. The error is a
// [*Refusal], or one from the upstream function.
func (s Server) Plan(ctx context.Context, request Request, upstream Upstream) (*Plan, error) {
	r := &reader{s, upstream}
	if request.view != nil {
		shown, err := r.show(ctx, *request.view)
		return &Plan{shown: shown}, withPointer("/path", err)
	}
	p := planner{reader: r, plan: &Plan{reader: r}, files: map[string]*plannedFile{}, folders: map[string]bool{}}
	for _, c := range request.changes {
		if err := p.change(ctx, c); err != nil {
			return nil, withPointer(c.pathPointer, err)
		}
	}
	return p.plan, nil
}

// Foresee returns the reads and writes that a request implies, as far as they
// are known with no file read: every path, but none of the text.
func (s Server) Foresee(request Request) []Call {
	full := func(path string) string {
		if s.Root != "" && !IsAbs(path) {
			path = s.Root + "/" + path
		}
		return clean(path)
	}
	if request.view != nil {
		return []Call{s.Read.Call(full(request.view.path), "")}
	}
	var calls []Call
	for _, c := range request.changes {
		for _, path := range []string{c.path, c.moveTo} {
			if path != "" {
				calls = append(calls, s.Read.Call(full(path), ""), s.Write.Call(full(path), ""))
			}
		}
	}
	return calls
}

func (p *planner) change(ctx context.Context, c change) error {
	switch {
	case c.action == remove && p.Delete.Name == "":
		return withPath(c.path, refuse(unsupported, "cannot be deleted, since the server offers no tool for that; leave the file as it is"))
	case c.moveTo != "" && p.Move.Name == "":
		return withPath(c.path, refuse(unsupported, "cannot be moved, since the server offers no tool for that; leave the file where it is"))
	}
	file, err := p.open(ctx, c.path)
	if err != nil {
		return err
	}
	switch exists := file.now.exists; {
	case !exists && (c.action == update || c.action == remove):
		return withPath(file.path, refuse(noSuchFile, "does not exist"))
	case exists && c.action == add, c.action == fill && file.now.text != "":
		return withPath(file.path, refuse(fileExists, "exists already; to change it, give the text to replace"))
	case c.action == remove:
		p.add(Step{Call: p.Delete.Call(file.path, ""), action: deletes}, file)
		p.markRemoved(file)
		return nil
	}

	text, err := c.rewrite(file.now.text)
	if err != nil {
		return withPointer(c.textPointer, withPath(file.path, err))
	}
	if c.moveTo != "" {
		if file, err = p.move(ctx, file, c.moveTo); err != nil {
			return err
		}
	}
	return p.write(ctx, file, text)
}

// open reads a file once, however often the request names it.
func (p *planner) open(ctx context.Context, name string) (*plannedFile, error) {
	path, err := p.resolve(ctx, name)
	if err != nil {
		return nil, err
	}
	if file, ok := p.files[path]; ok {
		return file, nil
	}
	found, err := p.read(ctx, path)
	if err == nil && len(found.text) > maxFileBytes {
		err = fileTooLarge()
	}
	if err != nil {
		return nil, withPath(path, err)
	}
	p.files[path] = &plannedFile{path: path, before: found, now: found}
	return p.files[path], nil
}

func (p *planner) write(ctx context.Context, file *plannedFile, text string) error {
	after := fileState{exists: true, text: text}
	step := Step{Call: p.Write.Call(file.path, text), action: updates}
	switch {
	case file.now == after:
		return nil
	case len(step.Arguments) > maxFileBytes:
		return withPath(file.path, fileTooLarge())
	case file.write > 0:
		p.plan.Steps[file.write-1].Call, file.now = step.Call, after
		return nil
	}
	if !file.now.exists {
		step.action = creates
		if err := p.ensureFolder(ctx, file); err != nil {
			return err
		}
	}
	p.add(step, file)
	file.now, file.write = after, len(p.plan.Steps)
	return nil
}

// move returns the file under its new name. Moving comes before writing, so
// that a move that fails leaves the file as it was.
func (p *planner) move(ctx context.Context, file *plannedFile, name string) (*plannedFile, error) {
	target, err := p.open(ctx, name)
	if err != nil || target == file {
		return target, err
	}
	if target.now.exists {
		return nil, withPath(target.path, refuse(fileExists, "exists already, so nothing can be moved there"))
	}
	if err := p.ensureFolder(ctx, target); err != nil {
		return nil, err
	}
	p.add(Step{Call: p.Move.Call(file.path, target.path), action: moves, to: target.path}, file)
	p.plan.Implied = append(p.plan.Implied, p.Write.Call(target.path, file.now.text))
	target.now, p.touched = file.now, append(p.touched, target)
	p.markRemoved(file)
	return target, nil
}

func (p *planner) markRemoved(file *plannedFile) {
	p.plan.Implied = append(p.plan.Implied, p.Write.Call(file.path, ""))
	file.now, file.write = fileState{}, 0
}

// ensureFolder plans a step to make the folder of a new file, if it is missing.
func (p *planner) ensureFolder(ctx context.Context, file *plannedFile) error {
	folder := parent(file.path)
	// Without either tool the folder cannot be checked, and the write may create it.
	if p.folders[folder] || folder == "." || p.MakeFolder.Name == "" && p.List.Name == "" {
		return nil
	}
	// Its parents will exist too, and some servers refuse to make a folder that exists.
	p.folders[folder] = true
	for inner, outer := folder, parent(folder); len(outer) < len(inner); inner, outer = outer, parent(outer) {
		p.folders[outer] = true
	}
	switch missing, err := p.folderMissing(ctx, folder); {
	case !missing:
		return err
	case p.MakeFolder.Name == "":
		return withPath(file.path, refuse(unsupported, "its folder does not exist, and the server offers no tool to make one"))
	default:
		p.plan.Steps = append(p.plan.Steps, Step{Call: p.MakeFolder.Call(folder, ""), action: makesFolder})
	}
	return nil
}

// add appends a step on a file. Two paths that were read alike may be one file,
// through a link or a disk that ignores case, and then a step on the second
// would undo the first. So the second is read again when its turn comes.
func (p *planner) add(step Step, file *plannedFile) {
	if !slices.Contains(p.touched, file) {
		if slices.ContainsFunc(p.touched, func(other *plannedFile) bool { return other.before == file.before }) {
			step.expect = &file.before
		}
		p.touched = append(p.touched, file)
	}
	p.plan.Steps = append(p.plan.Steps, step)
}
