"""All that is known of each runtime, as one `Target` record each in `registry`, and its arena and resolver."""
