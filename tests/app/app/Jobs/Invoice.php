<?php

namespace App\Jobs;

use Illuminate\Mail\Mailable;
use RuntimeException;

/** A mailable that cannot be sent. */
class Invoice extends Mailable
{
    public function __construct(public string $customer)
    {
    }

    public function tags()
    {
        return ["customer:$this->customer"];
    }

    public function send($mailer)
    {
        throw new RuntimeException('no mail today');
    }
}
