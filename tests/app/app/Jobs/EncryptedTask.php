<?php

namespace App\Jobs;

class EncryptedTask extends Task implements \Illuminate\Contracts\Queue\ShouldBeEncrypted
{
}
