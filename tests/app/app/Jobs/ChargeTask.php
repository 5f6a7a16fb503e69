<?php

namespace App\Jobs;

/** A second class, for what tells classes apart. */
class ChargeTask extends Task
{
}
