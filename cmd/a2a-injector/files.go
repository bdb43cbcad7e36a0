package main

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/a2a-sidecar/a2a-sidecar/internal/kube/manifest"
)

func injectFile(flags *pflag.FlagSet, args []string) error {
	paths := fileFlag(flags)
	defaults, err := parseWithDefaults(flags, args)
	if err != nil {
		return err
	}
	return rewrite(*paths, func(f *manifest.File) error { return f.Inject(defaults) })
}

func uninjectFile(flags *pflag.FlagSet, args []string) error {
	paths := fileFlag(flags)
	if err := parse(flags, args); err != nil {
		return err
	}
	return rewrite(*paths, (*manifest.File).Uninject)
}

// fileFlag collects repeats, which kubectl allows, so that no file is silently left out.
func fileFlag(flags *pflag.FlagSet) *[]string {
	return flags.StringArrayP("filename", "f", nil, "the manifest, a YAML or JSON `FILE`, or - for standard input")
}

// rewrite prints the changed manifest whole, or not at all.
func rewrite(paths []string, change func(*manifest.File) error) error {
	if len(paths) != 1 {
		return fmt.Errorf("give one manifest, with -f FILE or -f - for standard input; there are %d", len(paths))
	}
	input := os.Stdin
	if paths[0] != "-" {
		opened, err := os.Open(paths[0])
		if err != nil {
			return err
		}
		defer opened.Close()
		input = opened
	}
	text, err := io.ReadAll(transform.NewReader(input, unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return err
	}

	file, err := manifest.Parse(string(text))
	if err == nil {
		err = change(file)
	}
	if err == nil {
		text, err = file.Bytes()
	}
	if err != nil {
		return fmt.Errorf("%s: %w", input.Name(), err)
	}
	for _, note := range file.Notes {
		fmt.Fprintln(os.Stderr, "a2a-injector:", note)
	}
	_, err = os.Stdout.Write(text)
	return err
}
