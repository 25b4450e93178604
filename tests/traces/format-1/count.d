:step:entry { @steps = count() }
