<?php

namespace App\Jobs;

use Illuminate\Queue\SerializesModels;

class OrderTask extends Task
{
    use SerializesModels;

    public $order;
}
