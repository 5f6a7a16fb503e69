<?php

// A deploy rewrites this file. It runs at each boot, and returns the release's name.

return 'one';
