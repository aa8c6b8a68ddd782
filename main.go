// Whyhook is a webhook tunnel and inspector that tells you why a signature fails.
package main

import (
	"os"

	"whyhook/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
