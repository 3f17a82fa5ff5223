"""What Gymnasium asks of the environments: ids, specs, arguments and infos."""
