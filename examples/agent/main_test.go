package main

func Example() {
	main()
	// Output:
	// tool: notes__delete, sealed for openai, strict true
	// call: notes__delete {"title":"Lunch","dry_run":true}
	// result: Not executed: the arguments do not fit the input schema of `notes__delete`.
	// - /dry_run: unknown key `dry_run`; did you mean `dryRun`? Allowed keys: `dryRun`, `title`
	// call: notes__delete {"title":"Lunch","dryRun":true}
	// result: Would delete Lunch
}
